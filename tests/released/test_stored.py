"""A workspace, store, bundle and output folders that the last release made go on working."""

import json
import re
import shutil
import sys
from contextlib import chdir

import pandas as pd
import pytest

from components.workspace.folder import Workspace
from retiscreen.errors import RetiscreenError
from tests.packing import write
from tests.serving import TINY
from tests.support import fundus, invoke, retiscreen, run, saved

MAKE = """
import json, sys
from retiscreen_cli.main import app
for arguments in json.loads(sys.argv[1]):
    app(arguments, standalone_mode=False)
"""
JOBS = [
    ["predict", "inbox", "--model", "ws/model", "--out", "predicted"],
    ["crop", "inbox", "--size", "64", "--out", "cropped"],
    ["evaluate", "--model", "ws/model", "--labels", "ws/photos/labels.csv", "--out", "evaluated"],
    ["score", "ws/inbox", "--workspace", "ws", "--out", "scored"],
]


@pytest.fixture(scope="module")
def made(released, small_set, tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    shutil.copytree(small_set, folder / "ws/photos")
    inbox = {f"{seed}.jpg": saved(fundus(seed, height=128), "JPEG") for seed in (91, 92)} | {"cut.jpg": b"\xff\xd8"}
    write(inbox, folder / "inbox")
    write(inbox, folder / "ws/inbox")
    settings = [part for key, value in TINY.items() for part in ("--set", f"{key}={json.dumps(value)}")]
    commands = [
        ["init", "ws", "--profile", "cpu", "--export", "ws/out", *settings],
        ["run", "--workspace", "ws"],
        *JOBS,
    ]
    run(sys.executable, "-c", MAKE, json.dumps(commands), cwd=folder, PYTHONPATH=str(released))
    assert json.loads((folder / "ws/model/model.json").read_text())["format"] == 1
    return folder


@pytest.fixture
def old(made, tmp_path):
    folder = shutil.copytree(made, tmp_path / "old", ignore=shutil.ignore_patterns("prefect", "checkpoints"))
    with chdir(folder):
        yield folder


def test_its_bundle_scores_the_same_and_its_output_folders_are_ours(old):
    before = pd.read_csv("predicted/predictions.csv")
    version = json.loads((old / "ws/reports/promotion.json").read_text())["version"]
    write({"ws/inbox/new.jpg": saved(fundus(93, height=128), "JPEG")}, old)
    for job in JOBS:
        invoke(*job)
    after = pd.read_csv("predicted/predictions.csv")
    assert after["lesion_fraction"].tolist() == pytest.approx(before["lesion_fraction"].tolist(), rel=0.05, nan_ok=True)
    same = before.columns.drop(["reason", "lesion_fraction"])  # the wording is free, and the outliner's precision
    pd.testing.assert_frame_equal(after[same], before[same], atol=1e-6)
    assert after.drop(columns=[*before.columns, "digest", "photograph", "outlines", "modified"]).isna().all(axis=None)
    scored = pd.read_csv("scored/predictions.csv")
    assert (set(scored["model"]), scored["image"].tolist()[-1]) == ({version}, "inbox/new.jpg")
    assert scored["image"].value_counts()["inbox/91.jpg"] == 1
    patients = pd.read_csv("scored/patients.csv").set_index("patient")["decision"]
    assert (patients[scored["image"]] == "refer").tolist() == scored["referable"].eq(True).tolist()
    assert all((old / place / "review.html").exists() for place in ("scored", "predicted"))
    for job, place in (("predict", "scored"), ("predict", "ws/out")):
        with pytest.raises(RetiscreenError, match="did not write"):
            invoke(job, "inbox", "--model", "ws", "--out", place)


def test_a_crop_job_that_it_left_unfinished_goes_on_but_not_over_a_photograph(old):
    (old / "cropped/crops.csv").unlink()
    shutil.copy("inbox/92.jpg", "cropped/92.jpg")
    with pytest.raises(RetiscreenError, match=r"holds 92\.jpg, which"):
        invoke(*JOBS[1])
    (old / "cropped/92.jpg").unlink()
    invoke(*JOBS[1])


@pytest.mark.parametrize("runner", ["dvc", "prefect"])
def test_its_workspace_runs_and_rolls_back_to_its_champion(old, runner):
    workspace = Workspace.open("ws")
    first, table = workspace.registry().champion(), (old / "ws/out/predictions.csv").read_bytes()
    splits = pd.read_csv("ws/data/splits.csv")[["image", "split"]]
    if runner == "dvc":
        run("dvc", "repro", cwd="ws")
    else:
        retiscreen("run", "--workspace", "ws")
        assert re.findall(r"Running stage '(\w+)'", run("dvc", "repro", cwd="ws").stdout) == ["fingerprint", "download"]
    assert workspace.registry().champion() != first
    assert "predicted_grade" in pd.read_csv("ws/out/predictions.csv")
    assert pd.read_csv("ws/data/splits.csv")[["image", "split"]].equals(splits)
    invoke("rollback", "--workspace", "ws")
    assert (workspace.registry().champion(), (old / "ws/out/predictions.csv").read_bytes()) == (first, table)
