"""The gate of both pipelines: a candidate is judged, its verdict is recorded, and only a champion is published."""

from contextlib import suppress

from components.storage.publish import export_set
from components.storage.published import published_by
from components.storage.registry import ModelRegistry
from components.workspace.folder import Workspace
from components.workspace.results import Masks, Promotion
from retiscreen.io.bundle import D
from retiscreen.io.destination import Folder, WriteConflict
from retiscreen.progress import log
from retiscreen.promotion.candidate import Candidate, Comparison, Verdict
from retiscreen.reporting.page import page


def judge(workspace: Workspace, candidate: Candidate[D]) -> Promotion:
    verdict = None
    while verdict is None:
        with suppress(WriteConflict):  # A promotion that loses a race is judged again, against the winner.
            verdict = _promote(workspace.registry(), candidate)
    promotion = Promotion(workspace.results)
    Folder(promotion.root).put(Promotion.record.path, f"{verdict.model_dump_json(indent=1)}\n".encode())
    Folder(promotion.root).put(Promotion.page.path, page("promotion/verdict.html.jinja", verdict=verdict))
    (log.warning if verdict.refused else log.info)("%s", verdict)
    return promotion


def publish_masks(workspace: Workspace, version: str, what: str) -> Masks:
    """The masks that the export has written, if their model is the champion. The receipt says `what` they are of."""
    masks = Masks(workspace.results)
    stage = workspace.pipeline.maker_of(Masks).name
    url = workspace.setting(f"{stage}.url")
    is_champion = workspace.registry().is_champion
    places = masks.folder.name
    if url and is_champion(version):
        published = published_by(stage, workspace.place(url))
        if export_set(published, version, masks.folder, is_champion):
            places += f" and {url}"
    Folder(masks.root).put(Masks.receipt.path, f"{what}, in {places}\n".encode())
    return masks


def _promote(registry: ModelRegistry, candidate: Candidate[D]) -> Verdict:
    pointer, seen = registry.pointer()
    version = candidate.bundle.version
    if pointer.champion == version:
        earlier = [None, *(move.version for move in pointer.history if move.version != version)]
        registry.add(version, candidate.files(earlier[-1]), candidate.reference())  # should any have been deleted
        return Verdict(version=version, refused=[])
    outcome = Comparison(None, candidate.below_floors())
    if version in pointer.withdrawn:
        outcome.reasons.append("This version was rolled back")
    if pointer.champion and not outcome.reasons:
        outcome = candidate.against(registry.bundle(pointer.champion, type(candidate.bundle.description)))
    if not outcome.reasons:
        registry.add(version, candidate.files(pointer.champion), candidate.reference())
        registry.move(pointer.moved(version, "promoted"), seen)
    return Verdict(version=version, refused=outcome.reasons, champion=pointer.champion, gaps=outcome.gaps)
