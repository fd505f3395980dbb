"""Fit probabilities and thresholds on the validation images, which makes the bundle whole."""

from components.workspace.fine_tuning import parent_of
from components.workspace.folder import Workspace
from components.workspace.readings import keeping_reader
from components.workspace.results import Crops, Model, Training
from retiscreen.data.crop_set import CropSet
from retiscreen.evaluation.finish import finish_bundle
from retiscreen.evaluation.settings import CalibrateSettings


def calibrate(workspace: Workspace, settings: CalibrateSettings, crops: Crops, training: Training) -> Model:
    model = Model(workspace.results)
    images = CropSet.open(crops.folder)
    parent = parent_of(workspace)
    scores = finish_bundle(training.network, images, settings, model.folder, parent, keeping_reader(workspace))
    scores.save(model.validation_scores)
    return model
