import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from components.workspace.folder import Workspace
from components.workspace.pipelines import FUNDUS
from retiscreen.data.inventory import list_images
from retiscreen.errors import RetiscreenError
from retiscreen.io.files import Files
from retiscreen.io.memo import Memo
from tests.packing import write
from tests.serving import TINY, run_stages
from tests.support import invoke


@pytest.fixture(autouse=True)
def data_set(tmp_path, monkeypatch):
    """Tables apart from their photographs, which have the same names in both splits."""
    files = {f"images/{split}/eye_{number}.jpg": b"" for split in ("train", "test") for number in (1, 2, 3)}
    files["grades/train.csv"] = b"Image name,Retinopathy grade\neye_1,0\neye_2,3\neye_3,5\n"
    files["grades/test.csv"] = b"Image name,Result\neye_1,1\neye_2,0\neye_3,0\n"
    monkeypatch.chdir(write(files, tmp_path))


def init(options):
    invoke("init", "ws", "--profile", "cpu", *options.split(" "))
    return Workspace.open("ws")


def test_each_option_goes_with_the_labels_before_it_and_init_says_what_it_found(tmp_path, capsys):
    workspace = init(
        "--labels grades/train.csv --images images/train "
        "--labels grades/test.csv --split test --column grade=Result --scale=referable --images images/test"
    )
    assert capsys.readouterr().out.splitlines()[1:] == [
        "train.csv: images (3), patients (3)",
        "  Labels: grade 0 (1), grade 3 (1), marked ungradable (1)",
        "  Splits: by a hash of the patient (3)",
        "test.csv: images (3), patients (3)",
        "  Labels: referable (1), not referable (2)",
        "  Splits: test (3)",
    ]
    rows = list_images(Files(workspace.root), workspace.settings(FUNDUS).download, Memo())
    assert rows["location"][[0, 3]].tolist() == [f"{tmp_path}/images/{split}/eye_1.jpg" for split in ("train", "test")]


def test_a_table_with_no_details_is_saved_as_its_path(tmp_path):
    write({"ws/mine/labels.csv": b"image,grade\na,2\n", "ws/mine/a.png": b""}, tmp_path)
    assert init("--labels ws/mine/labels.csv").settings(FUNDUS).download.labels == ["mine/labels.csv"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--labels grades/train.csv", "3 of 3 listed images have no file.*--images DIR"),
        ("--labels grades/test.csv", "'Image name', 'Result': add --column grade=TITLE"),
        ("--labels grades/test.csv --column grade=Result", "only 0 and 1"),
        ("--labels grades/test.csv --column grade=Outcome", "no header row with 'Outcome'"),
        ("--labels grades/train.csv --images nowhere", "nowhere does not exist"),
        ("--labels images/test/eye_1.jpg", "is a photograph"),
        ("--set download.labels=[{path:\ta.csv,imgs:\tb}]", r"unknown setting download\.labels\.0\.imgs"),
        ("--images images --labels grades/train.csv", "--images goes after the --labels"),
        ("--labels grades/train.csv --split test --split val", "--split is given twice"),
        ("--labels grades/train.csv --split holdout", "bad --split holdout: .*'train', 'val', 'test' or 'hash'"),
        ("--labels grades/train.csv --column Result", "not NAME=TITLE"),
        ("--labels grades/train.csv --column colour=Result", "bad --column colour"),
        ("--labels grades/train.csv --patients none", "bad --patients none"),
    ],
)
def test_a_fault_is_named_before_anything_is_made(tmp_path, options, message):
    with pytest.raises(RetiscreenError, match=message):
        init(options)
    assert not (tmp_path / "ws").exists()


@pytest.mark.slow
def test_labels_that_say_only_whether_to_refer_go_through_a_run_and_evaluate(small_set):
    shutil.copytree(small_set / "images", "photos/images")
    graded = pd.read_csv(small_set / "labels.csv")
    referable = graded.pop("grade") >= 2
    graded.assign(diagnosis=referable.astype(int)).to_csv("grades/refer.csv", index=False)
    labels = "--labels grades/refer.csv --images photos"
    tiny = " ".join(f"--set {key}={json.dumps(value)}" for key, value in TINY.items() if key != "download.labels")
    run_stages(init(f"{labels} --scale referable {tiny}"))

    evaluate = f"evaluate --model ws --out measured {labels}".split()
    with pytest.raises(RetiscreenError, match="only 0 and 1 for grades: if 1 means referable, add --scale referable"):
        invoke(*evaluate)
    assert not Path("measured/metrics.json").exists()
    invoke(*evaluate, "--scale", "referable")
    for folder in (Path("ws/reports"), Path("measured")):
        probability = pd.read_csv(folder / "scores.csv").query("split == 'test'")["probability"]
        figures = json.loads((folder / "metrics.json").read_text())["test"]
        assert figures["auroc"] == pytest.approx(roc_auc_score(referable[graded["split"] == "test"], probability))
        assert "grades" not in figures
