"""Make the model the champion, if it clears the floors and is no worse than the present one."""

from components.storage import Storage
from components.workspace.folder import Workspace
from components.workspace.promotion import judge
from components.workspace.results import Crops, Evaluation, Model, Promotion
from retiscreen.data.crop_set import CropSet
from retiscreen.evaluation.candidate import ScreeningCandidate
from retiscreen.evaluation.scores import Scores
from retiscreen.evaluation.settings import PromoteSettings
from retiscreen.io.bundle import CARD, Bundle
from retiscreen.prediction.description import Description


def promote(
    workspace: Workspace, settings: PromoteSettings, crops: Crops, model: Model, evaluation: Evaluation
) -> Promotion:
    candidate = ScreeningCandidate(
        bundle=Bundle.load(model.folder, Description),
        card=(model.folder / CARD).read_bytes(),
        validation=CropSet.open(crops.folder).of("val"),
        scores=Scores.load(model.validation_scores),
        figures=evaluation.metrics().splits["val"],
        settings=settings,
        storage=Storage(workspace.root),
        scratch=workspace.scratch,
    )
    return judge(workspace, candidate)
