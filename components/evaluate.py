"""Measure the model on validation and test, and write its report."""

from components.storage import Storage
from components.workspace.folder import Workspace
from components.workspace.results import Crops, Evaluation, Model
from components.workspace.stage import Component
from retiscreen.data.crop_set import CropSet
from retiscreen.evaluation.assess import assess
from retiscreen.evaluation.settings import EvaluateSettings
from retiscreen.prediction.predictor import Predictor


@Component
def evaluate(workspace: Workspace, settings: EvaluateSettings, crops: Crops, model: Model) -> Evaluation:
    evaluation = Evaluation(workspace.results)
    assess(
        Predictor.load(model.folder), CropSet.open(crops.folder), settings, Storage(workspace.root), evaluation.folder
    )
    return evaluation
