"""Looking at the places that a run will publish to, before any stage runs.

A fault there then costs no training. And where a place is no longer as a stage left it, that stage's record is deleted,
so that it runs again.
"""

from typing import TYPE_CHECKING

from components.storage.published import published_by
from components.storage.registry import Standing
from components.workspace.results import Masks, Promotion
from retiscreen.io.predictions import TABLE

if TYPE_CHECKING:
    from components.workspace.folder import Workspace


def promote(workspace: "Workspace") -> None:
    registry = workspace.registry()
    registry.destination.check()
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


def export_masks(workspace: "Workspace") -> None:
    promotion = Promotion(workspace.results)
    refused = promotion.record.exists() and promotion.verdict().refused
    if not _is_published(workspace, "export_masks") and not refused:
        Masks(workspace.results).receipt.unlink(missing_ok=True)


def oct_export(workspace: "Workspace") -> None:
    if not _is_published(workspace, "oct_export"):
        Masks(workspace.results).receipt.unlink(missing_ok=True)


def _is_published(workspace: "Workspace", stage: str) -> bool:
    """Also true if the stage has nowhere to publish."""
    url = workspace.setting(f"{stage}.url")
    if not url:
        return True
    destination = workspace.place(url)
    published_by(stage, destination)
    destination.check()
    return bool(destination.existing([TABLE]))
