"""A workspace whose training starts from a whole model, of which it keeps a copy."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from components.workspace.folder import Workspace
from retiscreen.errors import RetiscreenError
from retiscreen.io.bundle import Bundle
from retiscreen.prediction.description import Description
from retiscreen.profiles import FINE_TUNING

COPY = "starting_model"


def create_from(parent: Bundle[Description], folder: Path, profile: str | None, changes: Mapping[str, Any]) -> None:
    """By default it trains on the kind of device that the parent did."""
    if os.path.lexists(folder / COPY):
        raise RetiscreenError(f"{folder} already holds {COPY}: choose another folder")
    description = parent.description
    description.require_decisions()
    on_cpu = description.lineage.parameters.get("train", {}).get("device") == "cpu"
    architecture = description.architecture.model_dump() | {"weights": "scratch"}  # nothing need be fetched
    recipe = {f"train.{name}": value for name, value in FINE_TUNING.items()}
    recipe |= {f"train.model.{name}": value for name, value in architecture.items()}
    recipe |= {"train.start_from": COPY, "preprocess.size": description.preprocessing.size}
    workspace = Workspace.create(folder, profile or ("cpu" if on_cpu else "default"), recipe | dict(changes))
    parent.save(workspace.root / COPY)


def parent_of(workspace: Workspace) -> Bundle[Description] | None:
    folder = workspace.setting("train.start_from")
    return Bundle.load(workspace.place(folder), Description) if folder else None
