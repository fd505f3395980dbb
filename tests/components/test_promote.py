import shutil

import numpy as np
import pandas as pd
import pytest

from components.jobs.score import score_new
from components.jobs.versions import list_versions, roll_back
from components.storage.destination import destination_at
from components.storage.registry import ModelRegistry
from components.workspace.folder import Workspace
from components.workspace.results import Evaluation
from components.workspace.stage import run_stage
from retiscreen.errors import RetiscreenError
from retiscreen.io.tables import parse_table, read_table, write_table
from tests.serving import OPEN_GATE
from tests.support import fundus, saved

NO_FLOORS = {f"promote.{name}": value for name, value in OPEN_GATE.items() if name != "tolerance"}


def copied(source, folder, changes=None):
    workspace = Workspace.open(
        shutil.copytree(source, folder, ignore=shutil.ignore_patterns(".dvc", ".retiscreen", "store"))
    )
    workspace.change({"evaluate.lesions": None, "evaluate.resamples": 200} | (changes or {}))
    return workspace


@pytest.fixture(scope="module")
def sources(demo, tmp_path_factory):
    """The demo's model, the same under another mask threshold, and one trained on shuffled labels."""
    folder = tmp_path_factory.mktemp("models")
    twin = copied(demo, folder / "twin", {"calibrate.healthy_marked": 0.2})
    shuffled = copied(demo, folder / "shuffled", {"train.epochs": 1, "train.model.arm": "plain"})
    rows = read_table(index := shuffled.root / "data/crops/index.csv")
    training = rows["split"] == "train"
    rows.loc[training, ["grade", "referable"]] = np.random.default_rng(0).permutation(
        rows[training][["grade", "referable"]]
    )
    write_table(rows, index)
    run_stage(shuffled, "train")
    for workspace in (twin, shuffled):
        run_stage(workspace, "calibrate")
        run_stage(workspace, "evaluate")
    return {"good": demo, "twin": twin.root, "shuffled": shuffled.root}


@pytest.fixture
def model(sources, bucket, tmp_path):
    """A workspace for each, all with one store."""
    return lambda name: copied(sources[name], tmp_path / name, {"export_masks.url": f"s3://{bucket}/out"})


def ship(workspace):
    verdict = run_stage(workspace, "promote").verdict()
    run_stage(workspace, "export_masks")
    return verdict


def everything(s3, bucket):
    return {item["Key"]: item["ETag"] for item in s3.list_objects_v2(Bucket=bucket)["Contents"]}


def test_a_model_trained_on_shuffled_labels_is_refused_and_replaces_nothing(model, s3, bucket):
    shuffled = model("shuffled")
    assert "under the floor of 0.750" in str(run_stage(shuffled, "promote").verdict())
    assert not ship(model("good")).refused
    before = everything(s3, bucket)
    shuffled.change(NO_FLOORS)
    assert "AUROC minus the champion's is -" in str(ship(shuffled))
    assert everything(s3, bucket) == before


def test_the_loser_of_a_race_is_judged_against_the_winner(model, monkeypatch):
    good, shuffled, move = model("good"), model("shuffled"), ModelRegistry.move
    shuffled.change(NO_FLOORS)

    def overtaken(*arguments):
        monkeypatch.undo()
        run_stage(good, "promote")
        move(*arguments)

    monkeypatch.setattr(ModelRegistry, "move", overtaken)
    assert "minus the champion's" in str(run_stage(shuffled, "promote").verdict())
    assert [row["State"] for row in list_versions(good)] == ["champion"]


def test_a_champion_of_another_size_is_scored_on_crops_of_its_own(model):
    good, small = model("good"), model("shuffled")
    run_stage(good, "promote")
    small.change(NO_FLOORS | {"preprocess.size": 64})
    for stage in ("preprocess", "train", "calibrate", "evaluate"):
        run_stage(small, stage)
    gap = Evaluation(small.root).metrics().val.auroc - Evaluation(good.root).metrics().val.auroc
    verdict = run_stage(small, "promote").verdict()
    assert f"AUROC minus the champion's is {gap:.3f}" in str(verdict)
    assert verdict.gaps.intervals["auroc"][0] < verdict.gaps.auroc == pytest.approx(gap, abs=1e-5)
    assert verdict.comparison in (small.root / "reports/promotion.html").read_text()


def test_a_rollback_brings_back_the_masks_and_is_not_undone_by_the_next_run(model, bucket):
    good, twin, destination = model("good"), model("twin"), destination_at(f"s3://{bucket}/out")
    first, table = ship(good).version, destination.get("predictions.csv").data
    with pytest.raises(RetiscreenError, match="no earlier version"):
        roll_back(good)
    second = ship(twin).version
    assert parse_table(destination.get("predictions.csv").data)["mask"].str.startswith(second).all()
    assert roll_back(good) == first
    assert ship(twin).refused == ["This version was rolled back"]
    assert destination.get("predictions.csv").data == table
    assert [(row["Version"], row["State"]) for row in list_versions(good)] == [
        (second, "rolled back"),
        (first, "champion"),
    ]
    assert roll_back(good, second) == good.registry().champion() == second


def test_each_new_photograph_is_scored_once_and_drift_is_reported(model, s3, bucket, demo, monkeypatch):
    monkeypatch.setattr("components.jobs.score._BATCH", 4)
    workspace, source, out = model("good"), f"s3://{bucket}/new", f"s3://{bucket}/scored"
    run_stage(workspace, "promote")
    known = pd.read_csv(demo / "masks/predictions.csv", dtype=str).head(6)
    for number, image in enumerate(known["image"]):
        s3.upload_file(str(demo / "synthetic" / image), bucket, f"new/{number}.jpg")
    whole = saved(fundus(), "JPEG")
    s3.put_object(Bucket=bucket, Key="new/cut.jpg", Body=whole[: len(whole) // 2])
    first = score_new(workspace, source, out)
    assert first.rows["probability"].tolist() == [*known["probability"], ""]
    assert not first.drift
    assert score_new(workspace, source, out).rows.empty

    s3.put_object(Bucket=bucket, Key="new/cut.jpg", Body=whole)
    for number in range(12):
        s3.put_object(Bucket=bucket, Key=f"new/dark{number}.jpg", Body=saved(fundus() * 0, "JPEG"))
    second = score_new(workspace, source, out)
    assert len(second.rows) == 13
    assert "63.2% of 19 new photographs could not be graded" in str(second)
    table = parse_table(destination_at(out).get("predictions.csv").data)
    assert (len(table), table["image"].is_unique, (table["status"] == "ok").sum()) == (19, True, 7)
    assert all(destination_at(out).get(path).data.startswith(b"\x89PNG") for path in table["mask"] if path)
    with pytest.raises(RetiscreenError, match="lies in"):
        score_new(workspace, source, f"{source}/results")
