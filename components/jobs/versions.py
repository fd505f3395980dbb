"""Listing a workspace's model versions, and going back to one."""

from components.storage.publish import show
from components.storage.published import published_by
from components.storage.registry import ModelRegistry, Move, Standing
from components.workspace.folder import Workspace
from components.workspace.results import Masks
from retiscreen.errors import RetiscreenError
from retiscreen.progress import log
from retiscreen.promotion.candidate import Validated
from retiscreen.reporting.phrases import number


def list_versions(workspace: Workspace) -> list[dict[str, str]]:
    """Newest first. Each AUROC is on the validation cases of its own time."""
    registry = workspace.registry()
    registry.champion()
    promotions = {move.version: move for move in registry.pointer()[0].history if move.action == "promoted"}
    return [_row(registry, move) for move in sorted(promotions.values(), key=lambda move: move.time)][::-1]


def _row(registry: ModelRegistry, move: Move) -> dict[str, str]:
    try:
        auroc = number("auroc", registry.reference(move.version, Validated).auroc)
    except RetiscreenError:
        auroc = "n/a"
    standing = registry.standing(move.version)
    state = "" if standing is Standing.REPLACED else standing.value
    return {"Version": move.version, "Promoted": move.time, "Validation AUROC": auroc, "State": state}


def roll_back(workspace: Workspace, version: str | None = None) -> str:
    """Make a version the champion again, by default the one before, and show its masks."""
    registry = workspace.registry()
    pointer, seen = registry.pointer()
    known = [move.version for move in pointer.history]
    earlier = [other for other in known if other not in (pointer.champion, *pointer.withdrawn)]
    if version is None and not earlier:
        raise RetiscreenError(f"{registry.destination.url} has no earlier version to go back to")
    version = version or earlier[-1]
    if version not in known:
        raise RetiscreenError(f"{registry.destination.url} has no version {version}: see `retiscreen versions`")
    registry.bundle(version, workspace.pipeline.description)  # a damaged one must not become the champion
    export = workspace.pipeline.maker_of(Masks).name
    url = workspace.setting(f"{export}.url")
    published = published_by(export, workspace.place(url)) if url else None
    if version != pointer.champion:
        registry.move(pointer.moved(version, "restored"), seen)
    if published and not show(published, version, registry.is_champion):
        log.warning("%s has no masks of that version, and still shows another's", url)
    return version
