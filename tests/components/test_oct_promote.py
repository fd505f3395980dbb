"""The gate, the store and publishing for OCT. The models are stand-ins whose faults are known."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from components.jobs.models import open_model
from components.jobs.versions import list_versions, roll_back
from components.workspace.folder import Workspace
from components.workspace.stage import run_stage
from retiscreen.errors import RetiscreenError
from retiscreen.io.bundle import Bundle
from retiscreen.io.files import Files
from retiscreen.oct.predictor import OctDescription, OctPredictor
from retiscreen.oct.prepared import Prepared
from retiscreen.oct.synthetic import write_set
from tests.serving import NO_OCT_FLOORS

MARKS = {
    "exact": lambda truth: truth,
    "exact again": lambda truth: truth,
    "thin": lambda truth: truth * (np.arange(truth.shape[-1]) % 2).astype(np.uint8),
    "one pixel in 16": lambda truth: truth * (np.arange(truth.shape[2]) % 16 == 0),
    "cysts alone": lambda truth: truth * (truth == 1),
    "backwards": lambda truth: (3 - truth) * (truth > 0),
}


@pytest.fixture(scope="module")
def scans(tmp_path_factory, tiny_oct):
    """A prepared workspace with ten validation volumes, and by each volume's digest its masks and a real answer."""
    folder = tmp_path_factory.mktemp("scans")
    write_set(folder, 12)
    table = pd.read_csv(folder / "volumes.csv").assign(split=["train", "test", *["val"] * 10])
    table.to_csv(folder / "volumes.csv", index=False)
    places = {"volumes": "volumes", "masks": "masks", "reports": "reports.csv", "table": "volumes.csv"}
    settings = {f"oct_prepare.{key}": str(folder / name) for key, name in places.items()}
    workspace = Workspace.create(folder / "ws", "oct", settings | {"oct_export.url": "out"})
    cases = Prepared.open(run_stage(workspace, "oct_prepare").folder).cases
    read = [case.read(Files(), None, 2) for case in cases.of("val") + cases.of("test")]
    answer = OctPredictor.load(tiny_oct / "model").predict(read[0][0])
    return workspace.root, {volume.stack.digest: truth for volume, truth in read}, answer


@pytest.fixture
def ship(scans, tiny_oct, tmp_path, monkeypatch):
    root, truths, answer = scans
    workspace = Workspace.open(shutil.copytree(root, tmp_path / "ws"))

    def predict(predictor, volume):
        mask = MARKS[predictor.description.lineage.code_hash](truths[volume.stack.digest]).astype(np.uint8)
        peaks = np.stack([(mask == finding).any((1, 2)) for finding in (1, 2)], 1).astype(float)
        return replace(answer, mask=mask, peaks=peaks, regions=np.zeros(mask.shape, np.int8))

    def ship(kind, **changes):
        bundle = Bundle.load(tiny_oct / "model", OctDescription)
        changes = {
            "trained_on": [],
            "lineage": bundle.description.lineage.model_copy(update={"code_hash": kind}),
        } | changes
        Bundle(bundle.description.model_copy(update=changes), bundle.weights).save(workspace.root / "model")
        verdict = run_stage(workspace, "oct_promote").verdict()
        run_stage(workspace, "oct_export")
        return verdict

    monkeypatch.setattr(OctPredictor, "predict", predict)
    ship.workspace = workspace
    return ship


def shown(workspace):
    return pd.read_csv(workspace.root / "out/predictions.csv")["mask"][0].partition("/")[0]


def test_a_model_under_a_floor_is_refused_and_nothing_is_published(ship):
    assert ship("cysts alone").refused[0] == "Sensitivity is 50.0%, under the floor of 70.0%"
    assert ship("one pixel in 16").refused[0].startswith("Dice is 0.1")
    ship.workspace.change({"oct_promote.min_patients": 11})
    assert ship("exact").refused[0].startswith("Validation has 10 of the 11 patients")
    assert not (ship.workspace.root / "out/predictions.csv").exists()
    with pytest.raises(RetiscreenError, match="has no champion yet"):
        open_model(str(ship.workspace.root), OctDescription)


def test_worse_outlines_do_not_replace_the_champion_and_a_rollback_brings_back_its_masks(ship, scans, said):
    workspace = ship.workspace
    first, thin = ship("exact"), ship("thin")
    truth = np.stack(list(scans[1].values())[:10])
    dice = f1_score(truth[truth > 0], MARKS["thin"](truth)[truth > 0], labels=[1, 2], average="macro")
    assert (thin.gaps.auroc, thin.gaps.dice) == (0, pytest.approx(dice - 1, abs=1e-5))
    assert [reason.split()[0] for reason in thin.refused] == ["Dice"]
    assert open_model(str(workspace.root / "model"), OctDescription).version == thin.version
    assert any(f"{thin.version} was refused" in line and "For the champion" in line for line in said)
    for place in (workspace.root, workspace.root / "out/models"):
        assert open_model(str(place), OctDescription).version == shown(workspace) == first.version

    second = ship("exact again")
    assert (shown(workspace), second.champion) == (second.version, first.version)
    assert "Dice 0.000 (0.000 to 0.000)" in second.comparison
    assert roll_back(workspace) == shown(workspace) == first.version
    assert ship("exact again").refused == ["This version was rolled back"]
    rows = {row["Version"]: (row["State"], row["Validation AUROC"]) for row in list_versions(workspace)}
    assert rows == {first.version: ("champion", "1.000"), second.version: ("rolled back", "1.000")}


def test_a_champion_is_judged_by_its_findings_names_and_not_on_what_it_was_trained_on(ship, scans):
    digests = list(scans[1])
    ship("backwards", findings=["subretinal_fluid", "cyst"], trained_on=digests[:1])
    ship.workspace.change(NO_OCT_FLOORS)
    # Of the other nine validation volumes, five have cysts and five have subretinal fluid.
    assert ship("cysts alone").gaps.sensitivity == -0.5
    assert ship("cysts alone", trained_on=digests[1:2]).gaps.sensitivity == pytest.approx(-4 / 9, abs=1e-6)
    assert "lack a class" in ship("exact", trained_on=digests[1:]).refused[0]
