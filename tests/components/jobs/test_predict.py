import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from retiscreen.fundus.synthetic import draw_fundus
from retiscreen.prediction.reader import Reader
from tests.packing import write
from tests.support import fundus, invoke, retiscreen, saved


def predict(demo, out, *inputs):
    invoke("predict", *inputs, "--model", demo / "model", "--out", out)
    return pd.read_csv(out / "predictions.csv", encoding_errors="replace")


def test_every_input_gets_a_row_and_only_a_graded_eye_gets_a_verdict(demo, tmp_path):
    files = {
        "a/eye.jpg": saved(fundus(1, 3), "JPEG"),
        "b/eye.jpg": saved(fundus(2), "JPEG"),
        "c/blank.png": saved(np.zeros((200, 200, 3), np.uint8)),
        "c/cut.jpg": saved(fundus(), "JPEG")[:3000],
        "c/notes.txt": b"not a photograph",
        "c/other.doc": b"a letter",
        "c/\udce9.jpg": saved(fundus(3), "JPEG"),
    }
    table = predict(demo, tmp_path / "out", write(files, tmp_path / "in"), tmp_path / "absent.jpg")
    assert table["status"].tolist() == ["ok", "ok", "ungradable", "unreadable", "unreadable", "ok", "unreadable"]
    assert table[table["status"] != "ok"][["probability", "referable", "mask"]].isna().all(axis=None)
    assert table["referable"][:2].tolist() == [True, False]
    assert [np.unique(Image.open(tmp_path / "out" / path)).tolist() for path in table["mask"][:2]] == [[0, 255], [0]]
    assert predict(demo, tmp_path / "alone", tmp_path / "in/b/eye.jpg")["probability"][0] == table["probability"][1]


def test_masks_lie_on_the_upright_photograph_and_carry_nothing_about_the_patient(demo, tmp_path):
    drawing = draw_fundus(np.random.default_rng(5), 3, 960)
    pads = ((30, 200), (500, 0))
    pixels = np.pad(drawing.pixels, (*pads, (0, 0)))
    truth = np.pad(drawing.masks["haemorrhages"] | drawing.masks["hard_exudates"], pads) > 0
    cv2.putText(pixels, "PATIENT 4711", (10, 60), 0, 1, (255, 255, 255), 2)
    exif = Image.Exif()
    exif[274], exif[270] = 8, "patient-4711"
    write({"eye.jpg": saved(np.rot90(pixels, -1).copy(), "JPEG", exif=exif, quality=95)}, tmp_path)
    row = predict(demo, tmp_path / "out", tmp_path / "eye.jpg").iloc[0]

    mask, heatmap, overlay = (
        np.asarray(Image.open(tmp_path / "out" / row[kind])) for kind in ("mask", "heatmap", "overlay")
    )
    assert 2 * (truth & (mask > 0)).sum() / (truth.sum() + (mask > 0).sum()) > 0.45
    assert cv2.resize(heatmap, mask.shape[::-1])[truth].mean() > 10 * heatmap.mean()
    assert overlay[: len(overlay) // 10, : len(overlay) // 4].max() < 20
    assert not any(b"4711" in path.read_bytes() for path in (tmp_path / "out").glob("*/*"))


def test_an_interrupted_job_goes_on_and_a_changed_file_is_scored_again(demo, tmp_path, monkeypatch):
    folder = write({f"{number:02}.png": saved(fundus(number)) for number in range(12)}, tmp_path / "in")
    calls, read = [], Reader.read

    def interrupted(self, crop):
        calls.append(crop)
        if len(calls) == 12 and not (tmp_path / "again").exists():
            raise KeyboardInterrupt
        return read(self, crop)

    monkeypatch.setattr(Reader, "read", interrupted)
    monkeypatch.setattr("retiscreen.io.job._SECONDS_A_WRITE", 0)
    monkeypatch.setattr("retiscreen.prediction.reader._MOST_THREADS", 1)
    invoke("predict", folder, "--model", demo / "model", "--out", tmp_path / "out")
    assert not (tmp_path / "out/predictions.csv").exists()
    calls.clear()
    write({"again": b"", "in/00.png": saved(fundus(0, 3))}, tmp_path)
    table = predict(demo, tmp_path / "out", folder)
    assert len(calls) == 2
    assert table["referable"][0]
    assert table.equals(predict(demo, tmp_path / "undisturbed", folder))


def test_an_s3_prefix_scores_as_the_same_files_do(demo, s3, bucket, tmp_path):
    data = saved(fundus(1, 3))
    s3.put_object(Bucket=bucket, Key="new/eye.png", Body=data)
    table = predict(demo, tmp_path / "out", f"s3://{bucket}/new", write({"eye.png": data}, tmp_path / "in"))
    assert table["image"][0] == f"s3://{bucket}/new/eye.png"
    assert table["probability"][0] == pytest.approx(table["probability"][1], abs=0)


@pytest.mark.slow
def test_a_job_that_cannot_be_done_is_one_line(small_set, tmp_path):
    done = retiscreen("predict", small_set / "images", "--model", tmp_path, "--out", tmp_path / "out", ok=False)
    assert (
        done.stderr == f"retiscreen: {tmp_path} is not a model bundle, a workspace or a store: it has no model.json\n"
    )
