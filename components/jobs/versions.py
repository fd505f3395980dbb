"""Listing a workspace's model versions, and going back to one."""

from components.storage.destination import Destination
from components.storage.publish import show
from components.storage.registry import ModelRegistry
from components.workspace.folder import Workspace
from retiscreen.errors import RetiscreenError
from retiscreen.progress import log


def list_versions(workspace: Workspace) -> list[dict[str, str]]:
    """Newest first. Each AUROC is on the validation images of its own time."""
    store = ModelRegistry.of(workspace)
    champion, pointer = store.champion(), store.pointer()[0]
    states = dict.fromkeys(pointer.withdrawn, "rolled back") | {champion: "champion"}
    return [
        {
            "Version": move.version,
            "Promoted": move.time,
            "Validation AUROC": f"{store.reference(move.version).auroc:.3f}",
            "State": states.get(move.version, ""),
        }
        for move in reversed(pointer.history)
        if move.action == "promoted"
    ]


def roll_back(workspace: Workspace, version: str | None = None) -> str:
    """Make a version the champion again, by default the one before, and show its masks."""
    store = ModelRegistry.of(workspace)
    pointer, seen = store.pointer()
    known = [move.version for move in pointer.history]
    earlier = [other for other in known if other not in (pointer.champion, *pointer.withdrawn)]
    if version is None and not earlier:
        raise RetiscreenError(f"{store.destination.url} has no earlier version to go back to")
    if (version := version or earlier[-1]) not in known:
        raise RetiscreenError(f"{store.destination.url} has no version {version}: see `retiscreen versions`")
    store.bundle(version)  # a damaged one must not become the champion
    if version != pointer.champion:
        store.move(pointer.moved(version, "restored"), seen)
    url = workspace.settings().export_masks.url
    if url and not show(Destination.at(url, workspace.root), version, store.is_champion):
        log.warning("%s has no masks of that version, and still shows another's", url)
    return version
