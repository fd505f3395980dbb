"""Measure the model on validation and test, and write its report."""

import pandas as pd

from components.storage import Storage
from components.workspace.folder import Workspace
from components.workspace.results import Crops, Evaluation, Model
from retiscreen.data.crop_set import CropSet
from retiscreen.evaluation.assess import assess, decided
from retiscreen.evaluation.scores import Scores
from retiscreen.evaluation.settings import EvaluateSettings
from retiscreen.io.destination import Folder
from retiscreen.prediction.predictor import Predictor


def evaluate(workspace: Workspace, settings: EvaluateSettings, crops: Crops, model: Model) -> Evaluation:
    evaluation = Evaluation(workspace.results)
    predictor = Predictor.load(model.folder)
    images = CropSet.open(crops.folder)
    validation = decided(predictor, images.of("val"), Scores.load(model.validation_scores))
    scores = pd.concat([validation, decided(predictor, images.of("test"))]).sort_index()
    for name, data in assess(predictor, images, scores, settings, Storage(workspace.root)).items():
        Folder(evaluation.report.parent).put(name, data)
    return evaluation
