"""The demos' workspaces: synthetic images, and small models that train from scratch, so nothing is fetched."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from components.workspace.folder import Workspace
from components.workspace.params import read_yaml
from retiscreen.errors import RetiscreenError
from retiscreen.fundus import synthetic as photographs
from retiscreen.oct import synthetic as volumes

DRAWN = "synthetic"
SETTINGS = {
    "download.labels": [f"{DRAWN}/labels.csv"],
    "evaluate.lesions": f"{DRAWN}/lesions",
    "preprocess.size": 192,
    "train.model.weights": "scratch",
    "train.model.map_stride": 8,
    "train.epochs": 12,
    "train.outliner_steps": 200,
    "train.learning_rate": 0.003,
    "train.head_rate_factor": 1,
}
OCT_SETTINGS = {
    "oct_prepare.reports": f"{DRAWN}/reports.csv",
    "oct_prepare.volumes": f"{DRAWN}/volumes",
    "oct_prepare.table": f"{DRAWN}/volumes.csv",
    "oct_prepare.masks": f"{DRAWN}/masks",
    "oct_train.compare": ["naive", "semantic", "supervised"],
    "oct_train.steps": 250,
}


def prepare_demo(folder: Path) -> Workspace:
    return _prepare(folder, "cpu", SETTINGS, "labels.csv", partial(photographs.write_set, patients=150))


def prepare_oct_demo(folder: Path) -> Workspace:
    return _prepare(folder, "oct", OCT_SETTINGS, "reports.csv", partial(volumes.write_set, volumes=40))


def _prepare(
    folder: Path, profile: str, settings: dict[str, Any], table: str, draw: Callable[[Path], None]
) -> Workspace:
    """The first setting names the `table`, which `draw` writes last."""
    if Workspace.is_at(folder):
        key, value = next(iter(settings.items()))
        section, name = key.split(".")
        if read_yaml(folder / "params.yaml").get(section, {}).get(name) != value:
            raise RetiscreenError(f"{folder} is a workspace of your own: give the demo another --dir")
    elif (folder / DRAWN).exists():
        raise RetiscreenError(f"{folder} already holds {DRAWN}: give the demo another --dir")
    else:
        Workspace.create(folder, profile, settings)
    if not (folder / DRAWN / table).exists():
        draw(folder / DRAWN)
    return Workspace.open(folder)
