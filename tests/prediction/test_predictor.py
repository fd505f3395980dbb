import json
import shutil
import socket

import numpy as np
import pytest

from retiscreen.errors import RetiscreenError
from retiscreen.prediction.onnx_export import onnx_graph
from retiscreen.prediction.predictor import Predictor


def test_the_python_api_needs_no_network(demo, small_set, monkeypatch):
    monkeypatch.delattr(socket, "socket")
    healthy, ill = Predictor.load(demo / "model").predict(
        *(small_set / f"images/synthetic{n}_left.jpg" for n in (0, 4))
    )
    assert healthy.finding.probability < ill.finding.probability
    assert ill.finding.mask().shape == (128, 160)


def edited(text, **changes):
    return json.dumps(json.loads(text) | changes).encode()


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("model.safetensors", lambda data: data[:-9], "damaged: model.safetensors"),
        ("model.safetensors", lambda data: data[:-1] + bytes([data[-1] ^ 1]), "damaged: model.safetensors"),
        ("model.json", lambda data: data[:99], "damaged: model.json"),
        ("model.json", lambda data: edited(data, preprocessing={"size": 64}), "has changed since it was saved"),
        ("model.json", lambda data: edited(data, format=99), "bundle format 99"),
    ],
)
def test_a_damaged_or_newer_bundle_is_refused(demo, tmp_path, name, damage, message):
    folder = shutil.copytree(demo / "model", tmp_path / "model")
    (folder / name).write_bytes(damage((folder / name).read_bytes()))
    with pytest.raises(RetiscreenError, match=message):
        Predictor.load(folder)


def test_onnx_runtime_agrees_with_torch(demo, small_set):
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    predictor = Predictor.load(demo / "model")
    session = onnxruntime.InferenceSession(onnx_graph(predictor), providers=["CPUExecutionProvider"])
    for prediction in predictor.predict(*sorted((small_set / "images").iterdir())[:12]):
        names = [output.name for output in session.get_outputs()]
        outputs = dict(zip(names, session.run(None, {"crop": prediction.finding.crop.pixels()}), strict=True))
        probability, heatmap = outputs["probability"], outputs["heatmap"]
        assert outputs["grade_probabilities"] == pytest.approx(prediction.finding.grade_probabilities, abs=1e-4)
        assert outputs["predicted_grade"][0] == prediction.finding.predicted_grade
        assert probability[0] == pytest.approx(prediction.finding.probability, abs=1e-4)
        assert np.abs(255 * heatmap - prediction.finding.evidence).max() < 8  # a CPU's outliner may be in bfloat16
    assert float(session.get_modelmeta().custom_metadata_map["threshold"]) == predictor.threshold
