"""Train the network."""

from components.code import code_hash
from components.component import Component
from components.repository import record
from components.results import Crops, Training
from components.workspace import Workspace
from retiscreen.data.crop_set import CropSet
from retiscreen.data.files import Files
from retiscreen.errors import RetiscreenError
from retiscreen.settings import TrainSettings
from retiscreen.training.screening import train_model
from retiscreen.training.team import ALONE, under_torchrun


@Component
def train(workspace: Workspace, settings: TrainSettings, crops: Crops) -> Training:
    training = Training(workspace.results)
    recipe = code_hash("retiscreen.training.screening")
    train_model(
        CropSet.open(crops.folder), settings, Files(workspace.root), training.folder, recipe, workspace.checkpoints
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
