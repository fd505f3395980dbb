"""On synthetic photographs, which are spoiled here by other code than the gate is fitted with."""

import re

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw

from benchmarks.spoiling import SPOILS
from retiscreen.gradability.verdicts import DEFECTS, Verdict, ruling
from retiscreen.io.bundle import Bundle
from retiscreen.prediction.predictor import Predictor
from tests.support import fundus, invoke, saved

STRONG = {
    "blurred by 5 px": "blurred",
    "darkened to 0.1": "too dark",
    "washed out by 0.75": "washed out",
    "top half black": "part hidden",
    "left half in shadow": "part hidden",
    "colour cut to 0": "not a colour photograph",
}


@pytest.fixture(scope="module")
def predictor(demo):
    return Predictor.load(demo / "model")


def predicted(predictor, folder, pictures):
    folder.mkdir(exist_ok=True)
    for number, picture in enumerate(pictures):
        (folder / f"{number:02}.png").write_bytes(saved(picture))
    return list(predictor.predict(folder))


def eyes(grade, count=6):
    return [Image.fromarray(fundus(1000 + seed, grade, 320)) for seed in range(count)]


def external_eye():
    picture = Image.new("RGB", (400, 320))
    draw = ImageDraw.Draw(picture)
    draw.ellipse((50, 10, 350, 310), (200, 130, 100))
    draw.ellipse((70, 100, 330, 220), (235, 215, 205), (90, 45, 35), 5)
    draw.ellipse((145, 105, 255, 215), (110, 60, 30))
    draw.ellipse((180, 140, 220, 180), (20, 10, 10))
    return picture


def test_clear_photographs_are_graded_with_no_remark(predictor, tmp_path):
    assert {(found.status, found.reason) for found in predicted(predictor, tmp_path, eyes(0) + eyes(3))} == {("ok", "")}


@pytest.mark.parametrize(("spoil", "reason"), STRONG.items())
def test_a_spoiled_eye_is_never_passed(predictor, tmp_path, spoil, reason):
    found = predicted(predictor, tmp_path, map(SPOILS[spoil], eyes(0) + eyes(2)))
    assert all(each.status == "ungradable" or each.finding.referable for each in found)
    assert pd.Series([each.reason.split(":")[0] for each in found]).mode()[0] == reason


def test_plain_disease_in_a_poor_picture_is_referred(predictor, tmp_path):
    found = predicted(predictor, tmp_path, map(SPOILS["left half in shadow"], eyes(4)))
    referred = [each for each in found if each.status == "ok"]
    assert len(referred) >= 5
    assert all(each.finding.referable and each.reason.startswith("part hidden") for each in referred)


def test_pictures_that_are_no_colour_photograph_of_a_retina_are_refused(predictor, tmp_path):
    retina = fundus(height=320)
    angiogram = np.dstack([255 - retina[..., 1]] * 3) * (retina[..., :1] > 0)
    widefield = cv2.resize(np.dstack([retina[..., 1], retina[..., 1], retina[..., 2] // 8]), (520, 320))
    hues = np.dstack(
        [np.tile(np.linspace(0, 179, 400, dtype=np.uint8), (320, 1)), *np.full((2, 320, 400), 220, np.uint8)]
    )
    rainbow = cv2.cvtColor(hues, cv2.COLOR_HSV2RGB) * (retina[..., :1] > 0)
    found = predicted(predictor, tmp_path, [external_eye(), angiogram, widefield, rainbow])
    assert [(each.status, each.reason[:5]) for each in found] == [("ungradable", "not a")] * 4


def test_a_model_with_no_fitted_gate_still_passes_no_dark_or_half_hidden_eye(predictor, tmp_path):
    description = predictor.bundle.description.model_copy(update={"gate": None})
    ungated = Predictor(Bundle(description, predictor.bundle.weights))
    spoiled = [SPOILS[name](eye) for name in ("darkened to 0.1", "top half black") for eye in eyes(0)]
    assert all(each.reason for each in predicted(ungated, tmp_path / "spoiled", spoiled))
    assert not any(each.reason for each in predicted(ungated, tmp_path / "clear", eyes(0)))
    assert "no fitted gate" in " ".join(description.cautions())


@pytest.mark.parametrize("defect", DEFECTS)
def test_a_defect_stops_a_pass_and_never_a_referral(defect):
    def ruled(verdict):
        return [ruling(verdict, probability, 0.2, 0.6)[::2] for probability in (0.1, 0.2, 0.6)]

    assert ruled(Verdict.CLEAR) == [("ok", True)] * 3
    assert ruled(defect) == [("ungradable", False), ("ungradable", True), ("ok", True)]
    assert ruled(Verdict.FOREIGN) == [("ungradable", False)] * 3


def test_predict_evaluate_and_onnx_refuse_the_same_pictures(demo, predictor, tmp_path):
    import onnxruntime

    from retiscreen.fundus.crop import crop_file

    pictures = [
        *eyes(0, 2),
        external_eye(),
        *(SPOILS[name](eye) for name in list(STRONG)[:5] for eye in eyes(0, 1) + eyes(4, 1)),
    ]
    found = predicted(predictor, tmp_path / "photos", pictures)
    names = [f"photos/{number:02}.png" for number in range(len(pictures))]
    grades = [0, 0, 0, *[0, 4] * 5]
    pd.DataFrame({"image": names, "grade": grades, "patient": range(len(names))}).to_csv(
        tmp_path / "t.csv", index=False
    )
    invoke("evaluate", "--model", demo, "--labels", tmp_path / "t.csv", "--out", tmp_path / "check")
    scores = pd.read_csv(tmp_path / "check/scores.csv", keep_default_na=False)
    counted = scores["status"] != "excluded"  # some are copies of others
    expected = pd.DataFrame([(each.status, each.reason) for each in found], columns=["status", "reason"])
    assert scores[["status", "reason"]][counted].equals(expected[counted])
    assert {"ok", "ungradable"} <= set(scores["status"])
    report = (tmp_path / "check/report.html").read_text()
    assert len(re.findall('alt="A refused photograph"', report)) == (scores["status"] == "ungradable").sum()

    invoke("onnx", "--model", demo, "--out", tmp_path / "model.onnx")
    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx", providers=["CPUExecutionProvider"])
    for picture, each in zip(pictures, found, strict=True):
        crop = crop_file(saved(picture), predictor.size)[0]
        verdict, ungradable = session.run(["verdict", "ungradable"], {"crop": crop.pixels()})
        assert verdict[0] == predictor.reader.read(crop).verdict
        assert bool(crop.refusal or ungradable[0]) == (each.status == "ungradable")
