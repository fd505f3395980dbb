"""What a release has stored must open, and score the same, in every later one."""

import hashlib
import json
import zlib
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save

from components.storage.destination import destination_at
from components.storage.registry import ModelRegistry
from retiscreen.evaluation.reference import Reference
from retiscreen.fundus.crop import Crop
from retiscreen.fundus.geometry import Geometry
from retiscreen.oct.predictor import OctPredictor
from retiscreen.oct.volumes import Stack, Volume
from retiscreen.prediction.predictor import Predictor
from retiscreen.promotion.candidate import Validated
from tests.support import saved

STORED = Path(__file__).with_name("format_1.json")


def tensor(name, shape):
    """Stands in for stored weights, which are too large to keep here."""
    values = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape)
    if len(shape) > 1:
        return (values * (1.4 / np.prod(shape[1:])) ** 0.5).astype(np.float32)
    return np.asarray(0.1 * values + name.endswith(("weight", "running_var")), np.float32)


def restore(path, folder):
    stored = json.loads(path.read_text())
    record, weights = (
        stored["description"],
        save({name: tensor(name, shape) for name, shape in stored["shapes"].items()}),
    )
    checksum = hashlib.sha256(weights + json.dumps(record, sort_keys=True).encode()).hexdigest()
    (folder / "model.safetensors").write_bytes(weights)
    (folder / "model.json").write_text(json.dumps(record | {"checksum": checksum}))


def reading(stored, folder):
    restore(stored, folder)
    pixels = np.random.RandomState(0).randint(60, 200, (192, 192, 3)).astype(np.uint8)
    found = Predictor.load(folder).reader.read(Crop(saved(pixels), Geometry(192, 192, 96, 96, 96, 96, 0, 0, 192, 192)))
    return [found.logit, float(found.evidence.mean()), float(found.maps["Refined CAM"].mean())]


@pytest.mark.parametrize("name", ["format_1.json", "format_2.json", "format_3.json"])
def test_a_bundle_scores_as_it_did_when_it_was_stored(name, tmp_path):
    stored = Path(__file__).with_name(name)
    assert reading(stored, tmp_path) == pytest.approx(json.loads(stored.read_text())["reading"], rel=1e-3)


def test_its_version_is_the_stored_one_whatever_fields_were_added_since(tmp_path):
    restore(STORED, tmp_path)
    stored = json.loads((tmp_path / "model.json").read_text())
    bundle = Predictor.load(tmp_path).bundle
    bundle.save(tmp_path / "again")
    assert bundle.version == stored["checksum"][:16]
    assert json.loads((tmp_path / "again/model.json").read_text()) == stored


def oct_reading(stored, folder):
    """The surfaces are given, since a release may find them better."""
    restore(stored, folder)
    layers = np.repeat([20, 160, 60, 200, 40], [30, 15, 20, 8, 27])[:, None]
    pixels = (layers + np.random.RandomState(0).randint(0, 20, (2, 100, 128))).astype(np.uint8)
    volume = Volume(Stack(pixels, np.array([1, 2]), np.tile([[[30.0]], [[73]]], (2, 128))), (100, 8, 20), (1, 10))
    fluid = OctPredictor.load(folder).predict(volume)
    return [*fluid.peaks.ravel().tolist(), *fluid.cubic_mm(volume).sum(1).tolist()]


@pytest.mark.parametrize("name", ["format_1_oct.json", "format_2_oct.json"])
def test_an_oct_bundle_does_too(name, tmp_path):
    stored = Path(__file__).with_name(name)
    assert oct_reading(stored, tmp_path) == pytest.approx(json.loads(stored.read_text())["reading"], rel=1e-3)


def test_a_format_1_store_opens(tmp_path):
    move = {"version": "a", "action": "promoted", "time": "2027-01-02T00:00:00+00:00"}
    reference = {"auroc": 0.9, "images": 2, "not_graded": 0, "probabilities": [0.1, 0.8]}
    destination = destination_at(str(tmp_path))
    destination.put(
        "champion.json", json.dumps({"format": 1, "champion": "a", "withdrawn": [], "history": [move]}).encode()
    )
    destination.put("versions/a/validation.json", json.dumps(reference).encode())
    registry = ModelRegistry(destination)
    assert [registry.reference(registry.champion(), kind).auroc for kind in (Reference, Validated)] == [0.9, 0.9]
