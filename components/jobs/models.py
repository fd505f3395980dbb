"""From what `--model` names to a bundle: a bundle itself, or a workspace or store, which means its champion."""

import posixpath
from pathlib import Path

from components.storage.destination import destination_at
from components.storage.registry import POINTER, ModelRegistry, Standing
from components.workspace.folder import Workspace
from components.workspace.migration import predates_store
from components.workspace.results import Crops, Model, Promotion
from retiscreen.data.crop_set import CropSet
from retiscreen.errors import RetiscreenError
from retiscreen.io.bundle import DESCRIPTION, Bundle, D
from retiscreen.io.destination import Destination
from retiscreen.progress import log


def open_model(given: str, kind: type[D]) -> Bundle[D]:
    """It warns of a bundle that is not to be relied on."""
    place = destination_at(given)
    if place.existing([DESCRIPTION]):
        bundle = Bundle.load(place, kind)
        cautions = [*_not_in_charge(place, bundle.version), *bundle.description.cautions()]
    else:
        bundle = Bundle.load(_champion_at(place), kind)
        cautions = bundle.description.cautions()
    for caution in cautions:
        log.warning("%s", caution)
    return bundle


def crops_beside(given: str) -> CropSet | None:
    """The usable crops of the workspace that is named, or whose `model` folder is, if it has them."""
    for root in (Path(given), Path(given).resolve().parent):
        if Workspace.is_at(root) and Crops(root).folder.is_dir():
            return CropSet.open(Crops(root).folder).usable()
    return None


def _champion_at(place: Destination) -> Destination:
    if Workspace.is_at(Path(place.url)):
        workspace = Workspace.open(place.url)
        if predates_store(workspace):
            return workspace.place(Model.folder.path)
        registry = workspace.registry()
    elif place.existing([POINTER]):
        registry = ModelRegistry(place)
    else:
        raise RetiscreenError(f"{place.url} is not a model bundle, a workspace or a store: it has no {DESCRIPTION}")
    return registry.folder(registry.champion())


def _not_in_charge(place: Destination, version: str) -> list[str]:
    """For a bundle that lies in a workspace or a store: why it is not the champion there, if it is not."""
    parent = posixpath.dirname(place.url if "://" in place.url else Path(place.url).resolve().as_posix())
    if posixpath.basename(parent) == "versions":
        home = posixpath.dirname(parent)
        registry = ModelRegistry(destination_at(home))
    elif Workspace.is_at(Path(parent)) and not predates_store(Workspace.open(parent)):
        home = parent
        registry = Workspace.open(parent).registry()
    else:
        return []
    advice = f"For the champion, use --model {home}"
    promotion = Promotion(Path(home))
    verdict = promotion.verdict() if promotion.record.exists() else None
    try:
        standing = registry.standing(version)
    except (RetiscreenError, OSError):
        standing = None
    if standing is Standing.CHAMPION:
        return []
    if verdict and verdict.version == version and verdict.refused:
        return [f"Model {version} was refused. {'. '.join(verdict.refused)}. {advice}"]
    if standing is None:
        return [f"Model {version} may have been rolled back: its store, {registry.destination.url}, cannot be read."]
    return [f"Model {version} is not the champion: it is {standing}. {advice}"]
