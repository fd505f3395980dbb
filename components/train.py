"""Train the network."""

from components.workspace.code_version import module_version
from components.workspace.folder import Workspace
from components.workspace.results import Crops, Training
from retiscreen.data.crop_set import CropSet
from retiscreen.io.files import Files
from retiscreen.training.screening import train_model
from retiscreen.training.settings import TrainSettings


def train(workspace: Workspace, settings: TrainSettings, crops: Crops) -> Training:
    training = Training(workspace.results)
    code_version = module_version(train_model.__module__)
    images = CropSet.open(crops.folder)
    train_model(images, settings, Files(workspace.root), training.folder, code_version, workspace.checkpoints)
    return training
