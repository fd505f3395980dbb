"""Measure each arm on the test volumes."""

from components.storage import Storage
from components.workspace.folder import Workspace
from components.workspace.results import Arms, OctEvaluation, Scans
from retiscreen.io.bundle import Bundle
from retiscreen.oct.evaluation import Tally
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
    write_evaluation(tally, model, settings.resamples, evaluation.report.parent)
    return evaluation
