"""The two pipelines. A new stage is a line here, a result, a section of settings and a file in `components`."""

from functools import partial

from components.workspace import machine, preflight
from components.workspace.pipeline import Pipeline, Stage
from components.workspace.results import (
    Arms,
    Crops,
    Evaluation,
    Images,
    Masks,
    Model,
    OctEvaluation,
    Promotion,
    Scans,
    Splits,
    Stamps,
    Training,
)
from retiscreen.oct.settings import OctSettings
from retiscreen.profiles import PROFILES
from retiscreen.settings import Settings

COMPARISONS = "arms"
"""Where `retiscreen arms` keeps each variant."""
_FINGERPRINT = Stage("fingerprint", "components.fingerprint", Stamps, always=True)
_SCANS = tuple(f"oct_prepare.{name}" for name in ("volumes", "reports", "table", "masks"))
_ROOM = {"disk": machine.disk, "memory": machine.memory}

FUNDUS = Pipeline(
    name="fundus photographs",
    commands="retiscreen",
    settings=Settings,
    bundles="retiscreen.prediction.description:Description",
    profiles={name: {"train": changes} for name, changes in PROFILES.items()},
    stages=(
        _FINGERPRINT,
        Stage(
            "download",
            "components.download",
            Images,
            always=True,
            inputs={"labels": preflight.labels},
            quotes_tables=True,
        ),
        Stage("split", "components.split", Splits, (Images.table,), quotes_tables=True),
        Stage("preprocess", "components.preprocess", Crops, (Splits.table,), quotes_tables=True),
        Stage(
            "train",
            "components.train",
            Training,
            (Crops.folder,),
            reads=("train.model.weights_file", "train.start_from"),
            machine=_ROOM
            | {"device": machine.device, "shared memory": machine.shared_memory, "weights": machine.weights}
            | {"GPU memory": machine.gpu_memory},
        ),
        Stage("calibrate", "components.calibrate", Model, (Crops.folder, Training.network)),
        Stage(
            "evaluate",
            "components.evaluate",
            Evaluation,
            (Crops.folder, Model.folder, Model.validation_scores),
            reads=("evaluate.lesions",),
        ),
        Stage(
            "promote",
            "components.promote",
            Promotion,
            (Crops.folder, Model.folder, Model.validation_scores, Evaluation.figures),
            publishes=("store",),
            places={"model store": preflight.store},
            preflight=preflight.promote,
        ),
        Stage(
            "export_masks",
            "components.export_masks",
            Masks,
            (Splits.table, Model.folder, Promotion.record),
            publishes=("export_masks.url", "store"),
            places={"place for masks": partial(preflight.export_place, "export_masks")},
            preflight=partial(preflight.export, "export_masks"),
            quotes_tables=True,
        ),
    ),
    flow="flows.train:train_flow",
    deployments="prefect.yaml",
    plots={
        Training.curves.path: {"x": "epoch", "y": ["val_auroc", "cross_entropy"]},
        f"{Evaluation.plots.path}/roc.csv": {"template": "scatter", "x": "false_positive_rate", "y": "sensitivity"},
        f"{Evaluation.plots.path}/precision_recall.csv": {"template": "scatter", "x": "sensitivity", "y": "precision"},
        f"{Evaluation.plots.path}/calibration.csv": {"template": "scatter", "x": "predicted", "y": "observed"},
        Training.maps.path: None,
    },
    folders=(COMPARISONS, Settings().store),
)

OCT = Pipeline(
    name="OCT",
    commands="retiscreen oct",
    settings=OctSettings,
    bundles="retiscreen.oct.predictor:OctDescription",
    profiles={"oct": {}},
    stages=(
        _FINGERPRINT,
        Stage("oct_prepare", "components.oct.prepare", Scans, reads=_SCANS, quotes_tables=True),
        Stage(
            "oct_train", "components.oct.train", Arms, (Scans.folder,), machine=_ROOM | {"device": machine.oct_device}
        ),
        # The validation and test volumes are read where they lie.
        Stage(
            "oct_evaluate",
            "components.oct.evaluate",
            OctEvaluation,
            (Scans.folder, Arms.folder, Arms.model),
            reads=_SCANS,
            quotes_tables=True,
        ),
        Stage(
            "oct_promote",
            "components.oct.promote",
            Promotion,
            (Scans.folder, Arms.model),
            reads=_SCANS,
            publishes=("store",),
            places={"model store": preflight.store},
            preflight=preflight.promote,
            quotes_tables=True,
        ),
        Stage(
            "oct_export",
            "components.oct.export",
            Masks,
            (Scans.folder, Arms.model, Promotion.record),
            reads=_SCANS,
            publishes=("oct_export.url", "store"),
            places={"place for masks": partial(preflight.export_place, "oct_export")},
            preflight=partial(preflight.export, "oct_export"),
            quotes_tables=True,
        ),
    ),
    flow="flows.oct:oct_flow",
    deployments="oct_prefect.yaml",
    folders=(OctSettings().store,),
    store_since=3,
)

PIPELINES = (FUNDUS, OCT)
