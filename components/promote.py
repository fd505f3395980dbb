"""Make the model the champion, if it clears the floors and is no worse than the present one."""

from contextlib import suppress

from components.storage import Storage
from components.workspace.folder import Workspace
from components.workspace.results import Crops, Evaluation, Model, Promotion, Verdict
from retiscreen.data.crop_set import CropSet
from retiscreen.evaluation.candidate import Candidate
from retiscreen.evaluation.card import with_promotion
from retiscreen.evaluation.scores import Scores
from retiscreen.evaluation.settings import PromoteSettings
from retiscreen.io.bundle import CARD, DESCRIPTION, WEIGHTS, Bundle
from retiscreen.io.destination import Folder, WriteConflict
from retiscreen.prediction.description import Description
from retiscreen.progress import log
from retiscreen.reporting.page import page


def promote(
    workspace: Workspace, settings: PromoteSettings, crops: Crops, model: Model, evaluation: Evaluation
) -> Promotion:
    bundle = Bundle.load(model.folder, Description)
    figures = evaluation.metrics().splits["val"]
    scores = Scores.load(model.validation_scores)
    candidate = Candidate(bundle, CropSet.open(crops.folder).of("val"), scores, figures)
    verdict = None
    while verdict is None:
        with suppress(WriteConflict):  # A promotion that loses a race is judged again, against the winner.
            verdict = _judge(workspace, settings, candidate, model)
    promotion = Promotion(workspace.results)
    Folder(promotion.root).put(Promotion.record.path, f"{verdict.model_dump_json(indent=1)}\n".encode())
    Folder(promotion.root).put(Promotion.page.path, page("evaluation/verdict.html.jinja", verdict=str(verdict)))
    (log.warning if verdict.refused else log.info)("%s", verdict)
    return promotion


def _judge(workspace: Workspace, settings: PromoteSettings, candidate: Candidate, model: Model) -> Verdict:
    registry = workspace.registry()
    pointer, seen = registry.pointer()
    version = candidate.bundle.version
    if pointer.champion != version:
        reasons = candidate.below_floors(settings)
        if version in pointer.withdrawn:
            reasons.append("This version was rolled back")
        if pointer.champion and not reasons:
            champion = registry.bundle(pointer.champion)
            reasons = candidate.behind(champion, settings, Storage(workspace.root), workspace.scratch)
        if reasons:
            return Verdict(version=version, refused=reasons, champion=pointer.champion)
    files = {name: (model.folder / name).read_bytes() for name in (WEIGHTS, DESCRIPTION, CARD)}
    files[CARD] = with_promotion(files[CARD], pointer.champion)
    registry.add(version, files, candidate.reference())
    if pointer.champion != version:
        registry.move(pointer.moved(version, "promoted"), seen)
    return Verdict(version=version, refused=[])
