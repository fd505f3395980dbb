"""The paper's Table 1, and ablations: the same crops, trained and evaluated once for each variant."""

import hashlib
from typing import Any, get_args

from components.storage import Storage
from components.workspace import params
from components.workspace.folder import Workspace
from components.workspace.migration import migrate
from components.workspace.pipelines import COMPARISONS, FUNDUS
from components.workspace.results import Crops, Evaluation, Model, Training
from components.workspace.stage import run_stage
from components.workspace.stamps import stamp_of
from retiscreen.errors import RetiscreenError
from retiscreen.io.bundle import DESCRIPTION, Bundle
from retiscreen.io.memo import Memo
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
    base = workspace.settings(FUNDUS)
    variants = {name: params.apply_changes(base.model_dump(), change, Settings) for name, change in changes.items()}
    with workspace.locks.run():
        migrate(workspace)
        for stage in ("download", "split", "preprocess"):
            run_stage(workspace, stage)
        return [{"Model": name} | _row(_variant(workspace, name, settings)) for name, settings in variants.items()]


def _variant(workspace: Workspace, name: str, settings: Settings) -> Workspace:
    """One that was trained on these crops, from these weights and by this code is not trained again."""
    crops = Crops(workspace.results)
    stamp = stamp_of(FUNDUS.stage("train"), settings, Storage(workspace.root), Memo())
    key = hashlib.sha256(stamp + (crops.folder / "index.csv").read_bytes()).hexdigest()[:12]
    variant = Workspace(workspace.root, results=workspace.root / COMPARISONS / f"{settings.train.model.arm}-{key}")
    log.info("%s: %s", name, variant.results)
    if not (Training(variant.results).network / DESCRIPTION).exists():
        run_stage(variant, "train", [settings.train, crops])
    for stage in ("calibrate", "evaluate"):
        run_stage(variant, stage, [crops])
    return variant


def _row(variant: Workspace) -> dict[str, str]:
    metrics = Evaluation(variant.results).metrics()
    test = metrics.splits["test"]
    row = {
        "Val AUROC": with_interval(metrics.splits["val"], "auroc"),
        "Test AUROC": with_interval(test, "auroc"),
        "Test accuracy at 0.5": with_interval(test.at_half, "accuracy"),
        "Test F1 at 0.5": with_interval(test.at_half, "f1"),
    }
    if metrics.lesions:
        row["Lesion AUPR"] = with_interval(metrics.lesions, "aupr")
        row["Lesion Dice"] = with_interval(metrics.lesions, "dice")
    collapse = Bundle.load(Model(variant.results).folder, Description).description.lineage.collapse
    return row | {"Map collapsed": "yes" if collapse else "no"}
