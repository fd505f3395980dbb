"""Train the network."""

from components.workspace.code_version import module_version
from components.workspace.dvc import record
from components.workspace.folder import Workspace
from components.workspace.results import Crops, Training
from components.workspace.stage import Component
from retiscreen.data.crop_set import CropSet
from retiscreen.engine.process_group import ALONE, under_torchrun
from retiscreen.errors import RetiscreenError
from retiscreen.io.files import Files
from retiscreen.training.screening import train_model
from retiscreen.training.settings import TrainSettings


@Component
def train(workspace: Workspace, settings: TrainSettings, crops: Crops) -> Training:
    training = Training(workspace.results)
    code_version = module_version("retiscreen.training.screening")
    train_model(
        CropSet.open(crops.folder),
        settings,
        Files(workspace.root),
        training.folder,
        code_version,
        workspace.checkpoints,
    )
    return training


def train_as_launched(workspace: Workspace) -> None:
    """Of torchrun's processes, the first holds the workspace and records the stage."""
    if not (Crops(workspace.results).folder / "index.csv").exists():
        raise RetiscreenError("there are no crops to train on: run `dvc repro preprocess` first")
    if not (under_torchrun() or ALONE).leads:
        train.run_alone(workspace)
        return
    with workspace.locked():
        train.run_alone(workspace)
        record(workspace, "train")
