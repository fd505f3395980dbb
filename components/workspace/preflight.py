"""Looking at the places that a run will read from and publish to, before any stage runs.

A fault there then costs no training. And where a place is no longer as a stage left it, that stage's record is deleted,
so that it runs again.
"""

from typing import TYPE_CHECKING

from components.storage import Storage
from components.storage.published import published_by
from components.storage.registry import Standing
from components.workspace.results import Masks, Promotion
from retiscreen.data.settings import LabelSource
from retiscreen.errors import RetiscreenError
from retiscreen.io.predictions import TABLE

if TYPE_CHECKING:
    from components.workspace.folder import Workspace


def labels(workspace: "Workspace") -> str:
    settings = workspace.setting("download")
    places = [LabelSource.of(source).path for source in settings.labels]
    if settings.from_kaggle:
        return ", ".join([*places, "Kaggle, which is not tried"])
    places += [settings.eyepacs] if settings.eyepacs else []
    if not places:
        raise RetiscreenError("there are no images to train on: set download.labels or download.eyepacs")
    return found(workspace, places)


def found(workspace: "Workspace", places: list[str]) -> str:
    storage = Storage(workspace.root)
    for place in places:
        next(storage.walk(place), None)
    return ", ".join(places) or "there are none"


def store(workspace: "Workspace") -> str:
    registry = workspace.registry()
    registry.destination.check()
    registry.pointer()
    return f"{registry.destination.url} can be written"


def export_place(stage: str, workspace: "Workspace") -> str:
    url = workspace.setting(f"{stage}.url")
    if not url:
        return "none is set"
    destination = workspace.place(url)
    published_by(stage, destination)
    destination.check()
    return f"{url} can be written"


def promote(workspace: "Workspace") -> None:
    registry = workspace.registry()
    champion = registry.pointer()[0].champion
    promotion = Promotion(workspace.results)
    if not promotion.record.exists():
        return
    verdict = promotion.verdict()
    if verdict.refused:
        outdated = verdict.champion != champion
    else:
        outdated = registry.standing(verdict.version) in (Standing.ABSENT, Standing.WITHDRAWN)
    if outdated:
        promotion.record.unlink()


def export(stage: str, workspace: "Workspace") -> None:
    promotion = Promotion(workspace.results)
    refused = promotion.record.exists() and promotion.verdict().refused
    if not _is_published(workspace, stage) and not refused:
        Masks(workspace.results).receipt.unlink(missing_ok=True)


def _is_published(workspace: "Workspace", stage: str) -> bool:
    """Also true if the stage has nowhere to publish."""
    url = workspace.setting(f"{stage}.url")
    return not url or bool(workspace.place(url).existing([TABLE]))
