"""Measure each arm on the test volumes."""

from components.storage import Storage
from components.workspace.folder import Workspace
from components.workspace.results import Arms, Evaluation, Model, Scans
from components.workspace.stage import Component
from retiscreen.io.bundle import Bundle
from retiscreen.oct.evaluation import Tally
from retiscreen.oct.predictor import OctDescription, OctPredictor
from retiscreen.oct.prepared import Prepared
from retiscreen.oct.report_page import write_evaluation
from retiscreen.oct.settings import EvaluateSettings
from retiscreen.progress import track


@Component
def oct_evaluate(workspace: Workspace, settings: EvaluateSettings, scans: Scans, arms: Arms) -> Evaluation:
    evaluation, cases = Evaluation(workspace.results), Prepared.open(scans.folder).cases
    predictors = {folder.name: OctPredictor.load(folder) for folder in sorted(arms.folder.iterdir())}
    tally, storage = Tally(cases.settings), Storage(workspace.root)
    for case in track(cases.of("test"), len(cases.of("test")), "Scoring"):
        tally.add(case, storage, predictors)
    model = Bundle.load(Model(workspace.results).folder, OctDescription).description
    write_evaluation(tally, model, settings.resamples, evaluation.folder)
    return evaluation
