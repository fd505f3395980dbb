"""An OCT workspace from before the model store keeps its model in use until a new one passes the gate."""

import json
import shutil
import sys
from contextlib import chdir

import pandas as pd
import pytest

from components.jobs.models import open_model
from components.jobs.versions import list_versions
from components.workspace import templates
from components.workspace.folder import Workspace
from components.workspace.migration import migrate
from components.workspace.params import read_yaml
from components.workspace.pipelines import OCT
from retiscreen.oct.predictor import OctDescription
from tests.released.test_stored import MAKE
from tests.serving import NO_OCT_FLOORS, run_stages
from tests.support import invoke, run

INPUTS = "--volumes ../set/volumes --reports ../set/reports.csv --table ../set/volumes.csv".split()  # noqa: SIM905
PREDICT = "oct predict ../set/volumes/synthetic00.tif --spacing 400 8 20 --out ../predicted --model".split()  # noqa: SIM905


@pytest.mark.parametrize("release", [pytest.param("0.2.0", marks=pytest.mark.drill), "0.3.0"])
def test_its_model_becomes_the_first_champion_and_can_be_rolled_back_to(source_of, release, tiny_oct, tmp_path, said):
    shutil.copytree(tiny_oct.parent / "set", tmp_path / "set")
    root = tmp_path / "ws"
    root.mkdir()
    settings = ["--set", "oct_train.steps=2", "--set", "oct_evaluate.resamples=100"]
    stages = (["stage", name] for name in ("fingerprint", "oct_prepare", "oct_train", "oct_evaluate", "oct_export"))
    commands = [["oct", "init", ".", *INPUTS, "--export", "out", *settings], *stages, [*PREDICT, "model"]]
    run(sys.executable, "-c", MAKE, json.dumps(commands), cwd=root, PYTHONPATH=str(source_of(release)))
    published = (root / "out/predictions.csv").read_bytes()
    columns = list(pd.read_csv(tmp_path / "predicted/predictions.csv"))

    def in_use():
        return open_model(str(root), OctDescription).version

    old = open_model(str(root / "model"), OctDescription).version
    assert in_use() == old
    assert not any("champion" in line for line in said)
    with chdir(root):
        invoke(*PREDICT, ".")
    assert list(pd.read_csv(tmp_path / "predicted/predictions.csv"))[: len(columns)] == columns

    workspace = Workspace.open(root)
    assert migrate(workspace) == ["oct_promote"]
    stages, current = read_yaml(root / "dvc.yaml")["stages"], templates.dvc_yaml(OCT)["stages"]
    assert list(stages) == list(current)
    assert stages["oct_evaluate"]["metrics"] == current["oct_evaluate"]["metrics"]
    run_stages(workspace)
    assert json.loads((root / "reports/promotion.json").read_text())["refused"]
    assert (in_use(), (root / "out/predictions.csv").read_bytes()) == (old, published)

    workspace.change(NO_OCT_FLOORS)
    run_stages(workspace, "oct_promote", "oct_export")
    assert in_use() != old
    assert "measured" in pd.read_csv(root / "out/predictions.csv")
    invoke("rollback", "--workspace", root)
    assert (in_use(), (root / "out/predictions.csv").read_bytes()) == (old, published)
    assert {row["State"] for row in list_versions(workspace)} == {"champion", "rolled back"}
