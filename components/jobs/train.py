"""The train stage by itself, as torchrun starts it."""

from components.workspace import dvc
from components.workspace.folder import Workspace
from components.workspace.migration import migrate
from components.workspace.results import Crops
from components.workspace.stage import call, run_stage
from retiscreen.engine.process_group import ALONE, under_torchrun
from retiscreen.errors import RetiscreenError


def train_as_launched(workspace: Workspace) -> None:
    """Of torchrun's processes, the first holds the workspace and records the stage."""
    if not (Crops(workspace.results).folder / "index.csv").exists():
        raise RetiscreenError("there are no crops to train on: run `dvc repro preprocess` first")
    if not (under_torchrun() or ALONE).leads:
        call(workspace, workspace.pipeline.stage("train"))
        return
    with workspace.locks.run():
        migrate(workspace)
        run_stage(workspace, "train")
        dvc.record(workspace.root, "train")
