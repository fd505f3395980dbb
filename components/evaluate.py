"""Measure the model on validation and test, and write its report."""

import json

import pandas as pd

from components.storage import Storage
from components.workspace.fine_tuning import parent_of
from components.workspace.folder import Workspace
from components.workspace.held_back import hold_back_figures
from components.workspace.readings import keeping_reader
from components.workspace.results import Crops, Evaluation, Model
from retiscreen.data.crop_set import CropSet
from retiscreen.data.splits import has_small_split
from retiscreen.evaluation.assess import assess, decided
from retiscreen.evaluation.candidate import cropped_for
from retiscreen.evaluation.figures import Metrics
from retiscreen.evaluation.known_images import without_trained
from retiscreen.evaluation.scores import Scores
from retiscreen.evaluation.settings import EvaluateSettings
from retiscreen.io.destination import Folder
from retiscreen.prediction.predictor import Predictor


def evaluate(workspace: Workspace, settings: EvaluateSettings, crops: Crops, model: Model) -> Evaluation:
    evaluation = Evaluation(workspace.results)
    predictor = Predictor.load(model.folder, reader_of=keeping_reader(workspace))
    images = without_trained(CropSet.open(crops.folder), predictor.bundle.description)
    hold_back_figures(workspace, has_small_split(images.usable().rows))
    validation = decided(predictor, images.of("val"), Scores.load(model.validation_scores))
    scores = pd.concat([validation, decided(predictor, images.of("test"))]).sort_index()
    storage = Storage(workspace.root)
    parent = parent_of(workspace)
    rival = None
    if parent:
        with cropped_for(parent, images.of("val", "test"), predictor.size, storage, workspace.scratch) as own:
            rival = decided(Predictor(parent), own)
    in_a_run = workspace.results == workspace.root
    for name, data in assess(predictor, images, scores, settings, storage, rival, shows_verdict=in_a_run).items():
        Folder(evaluation.report.parent).put(name, data)
    Folder(evaluation.root).put(Evaluation.summary.path, _summary(evaluation.metrics()))
    return evaluation


def _summary(metrics: Metrics) -> bytes:
    """The names are short so that their row fits 80 columns."""
    figures = {name: {"auroc": split.auroc} for name, split in metrics.splits.items()}
    if metrics.test:
        figures["test"] |= {"sens": metrics.test.sensitivity, "spec": metrics.test.specificity}
    return f"{json.dumps(figures, indent=1)}\n".encode()
