"""The paper's Table 1, and ablations: the same crops, trained and evaluated once for each variant."""

import hashlib
import shutil
from typing import Any, get_args

from components.calibrate import calibrate
from components.download import download
from components.evaluate import evaluate
from components.preprocess import preprocess
from components.split import split
from components.train import train
from components.workspace import params
from components.workspace.code_version import module_version
from components.workspace.folder import Workspace
from components.workspace.results import Crops, Evaluation, Model
from retiscreen.errors import RetiscreenError
from retiscreen.io.bundle import Bundle
from retiscreen.models.settings import Arm
from retiscreen.prediction.description import Description
from retiscreen.progress import log
from retiscreen.reporting.phrases import with_interval
from retiscreen.settings import Settings


def compare_arms(workspace: Workspace, ablations: list[str]) -> list[dict[str, str]]:
    """A row for each arm, and for each ablation: comma-separated `KEY=VALUE` changes to the `train` settings."""
    changes: dict[str, dict[str, Any]] = {arm: {"train.model.arm": arm} for arm in get_args(Arm)}
    changes |= {text: params.parse_changes(text.split(",")) for text in ablations}
    if others := [key for change in changes.values() for key in change if not key.startswith("train.")]:
        raise RetiscreenError(f"only train settings can be ablated, not {others[0]}")
    base = workspace.settings()
    variants = {name: params.apply_changes(base.model_dump(), change, Settings) for name, change in changes.items()}
    with workspace.locked():
        splits = split.work(workspace, base.split, download.work(workspace, base.download))
        crops = preprocess.work(workspace, base.preprocess, splits)
        return [{"Model": name, **_row(workspace, name, settings, crops)} for name, settings in variants.items()]


def _row(workspace: Workspace, name: str, settings: Settings, crops: Crops) -> dict[str, str]:
    """A variant that was trained on these crops by this code is not trained again."""
    inputs = (settings.train.model_dump_json() + module_version("components.train")).encode()
    key = hashlib.sha256(inputs + (crops.folder / "index.csv").read_bytes()).hexdigest()[:12]
    place = Workspace(workspace.root, results=workspace.root / "arms" / f"{settings.train.model.arm}-{key}")
    log.info("%s: %s", name, place.results)
    training = train.result(place.results)
    if not training.finished:
        shutil.rmtree(training.folder, ignore_errors=True)
        train.work(place, settings.train, crops)
    calibrate.work(place, settings.calibrate, crops, training)
    model = Model(place.results)
    evaluation: Evaluation = evaluate.work(place, settings.evaluate, crops, model)
    metrics = evaluation.metrics()
    row = {"Val AUROC": with_interval(metrics["val"], "auroc"), "Test AUROC": with_interval(metrics["test"], "auroc")}
    row |= {
        f"Test {label} at 0.5": with_interval(metrics["test"]["at_half"], label.lower()) for label in ("accuracy", "F1")
    }
    if "lesions" in metrics:
        row |= {f"Lesion {label}": with_interval(metrics["lesions"], label.lower()) for label in ("AUPR", "Dice")}
    return row | {
        "Map collapsed": "yes" if Bundle.load(model.folder, Description).description.lineage.collapse else "no"
    }
