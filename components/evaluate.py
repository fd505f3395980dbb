"""Measure the model on validation and test, and write its report."""

from components.component import Component
from components.results import Crops, Evaluation, Model
from components.storage import Storage
from components.workspace import Workspace
from retiscreen.data.crop_set import CropSet
from retiscreen.evaluation.assess import assess
from retiscreen.prediction.predictor import Predictor
from retiscreen.settings import EvaluateSettings


@Component
def evaluate(workspace: Workspace, settings: EvaluateSettings, crops: Crops, model: Model) -> Evaluation:
    evaluation = Evaluation(workspace.results)
    assess(
        Predictor.load(model.folder), CropSet.open(crops.folder), settings, Storage(workspace.root), evaluation.folder
    )
    return evaluation
