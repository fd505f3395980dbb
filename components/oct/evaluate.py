"""Measure each arm on the test volumes."""

import json

from components.storage import Storage
from components.workspace.folder import Workspace
from components.workspace.results import Arms, OctEvaluation, Scans
from retiscreen.io.bundle import Bundle
from retiscreen.io.destination import Folder
from retiscreen.oct.evaluation import Tally
from retiscreen.oct.figures import ArmFigures
from retiscreen.oct.predictor import OctDescription, OctPredictor
from retiscreen.oct.prepared import Prepared
from retiscreen.oct.report_page import write_evaluation
from retiscreen.oct.settings import EvaluateSettings
from retiscreen.progress import track


def oct_evaluate(workspace: Workspace, settings: EvaluateSettings, scans: Scans, arms: Arms) -> OctEvaluation:
    evaluation = OctEvaluation(workspace.results)
    cases = Prepared.open(scans.folder).cases
    predictors = {folder.name: OctPredictor.load(folder) for folder in sorted(arms.folder.glob("[!.]*"))}
    storage = Storage(workspace.root)
    tally = Tally(cases.settings)
    for case in track(cases.of("test"), len(cases.of("test")), "Scoring"):
        tally.add(case, storage, predictors)
    model = Bundle.load(arms.model, OctDescription).description
    metrics = write_evaluation(tally, model, settings.resamples, evaluation.report.parent)
    Folder(evaluation.root).put(OctEvaluation.summary.path, _summary(metrics.root[model.arm]))
    return evaluation


def _summary(figures: ArmFigures) -> bytes:
    """The names are short so that their row fits 80 columns."""
    test = {"dice": figures.dice, "sens": figures.by_report.sensitivity, "spec": figures.by_report.specificity}
    return f"{json.dumps({'test': test}, indent=1)}\n".encode()
