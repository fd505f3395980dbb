"""A format 1 bundle must open and score the same in every later release."""

import hashlib
import json
import zlib
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save

from retiscreen.fundus.crop import Crop
from retiscreen.fundus.geometry import Geometry
from retiscreen.prediction.predictor import Predictor
from tests.support import saved

STORED = Path(__file__).with_name("format_1.json")


def tensor(name, shape):
    """Stands in for stored weights, which are too large to keep here."""
    values = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape)
    if len(shape) > 1:
        return (values * (1.4 / np.prod(shape[1:])) ** 0.5).astype(np.float32)
    return np.asarray(0.1 * values + name.endswith(("weight", "running_var")), np.float32)


def reading(folder):
    stored = json.loads(STORED.read_text())
    record, weights = (
        stored["description"],
        save({name: tensor(name, shape) for name, shape in stored["shapes"].items()}),
    )
    checksum = hashlib.sha256(weights + json.dumps(record, sort_keys=True).encode()).hexdigest()
    (folder / "model.safetensors").write_bytes(weights)
    (folder / "model.json").write_text(json.dumps(record | {"checksum": checksum}))
    pixels = np.random.RandomState(0).randint(60, 200, (192, 192, 3)).astype(np.uint8)
    found = Predictor.load(folder).reader.read(Crop(saved(pixels), Geometry(192, 192, 96, 96, 96, 96, 0, 0, 192, 192)))
    return [found.logit, float(found.evidence.mean()), float(found.maps["Refined CAM"].mean())]


def test_a_format_1_bundle_scores_as_it_did_when_it_was_stored(tmp_path):
    assert reading(tmp_path) == pytest.approx(json.loads(STORED.read_text())["reading"], rel=1e-3)
