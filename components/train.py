"""Train the network."""

from components.code import code_hash
from components.component import Component
from components.results import Crops, Training
from components.workspace import Workspace
from retiscreen.data.crop_set import CropSet
from retiscreen.data.files import Files
from retiscreen.settings import TrainSettings
from retiscreen.training.screening import train_model


@Component
def train(workspace: Workspace, settings: TrainSettings, crops: Crops) -> Training:
    training = Training(workspace.results)
    recipe = code_hash("retiscreen.training.screening")
    train_model(CropSet.open(crops.folder), settings, Files(workspace.root), training.folder, recipe)
    return training
