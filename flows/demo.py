"""The demo's workspace: synthetic photographs, and a small model that trains from scratch, so nothing is fetched."""

from pathlib import Path

from components.workspace import Workspace
from retiscreen.errors import RetiscreenError
from retiscreen.fundus.synthetic import write_set

PHOTOGRAPHS = "synthetic"
SETTINGS = {
    "download.labels": [f"{PHOTOGRAPHS}/labels.csv"],
    "evaluate.lesions": f"{PHOTOGRAPHS}/lesions",
    "preprocess.size": 192,
    "train.model.weights": "scratch",
    "train.model.map_stride": 8,
    "train.epochs": 12,
    "train.outliner_steps": 450,
    "train.learning_rate": 0.003,
    "train.head_rate_factor": 1,
}
_PATIENTS = 150


def prepare_demo(folder: Path) -> Workspace:
    if (folder / "params.yaml").exists():
        workspace = Workspace.open(folder)
        if workspace.settings().download.labels != SETTINGS["download.labels"]:
            raise RetiscreenError(f"{folder} is a workspace of your own: give the demo another --dir")
    elif (folder / PHOTOGRAPHS).exists():
        raise RetiscreenError(f"{folder} already holds {PHOTOGRAPHS}: give the demo another --dir")
    else:
        workspace = Workspace.create(folder, "cpu", SETTINGS)
    if not (folder / PHOTOGRAPHS / "labels.csv").exists():
        write_set(folder / PHOTOGRAPHS, _PATIENTS)
    return workspace
