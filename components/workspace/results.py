"""What each stage writes in the workspace. Every output path is stated here and nowhere else."""

from pathlib import Path

from components.workspace.pipeline import Out, Result
from retiscreen.evaluation.figures import Metrics
from retiscreen.io.bundle import CARD, DESCRIPTION, WEIGHTS
from retiscreen.oct.figures import OctMetrics
from retiscreen.promotion.candidate import VERDICT_PAGE, Verdict

NAMED_BY_CONTENT = r"[0-9a-f]{8}-[0-9a-f]{20}\.(bin|csv)"
"""Shards. They are large, and a name that is the hash of the content is proof enough of who wrote them."""
_IMAGES, _JPEG, _PAGE, _TENSORS = (
    r"image,grade,patient,eye,split,.*location,",
    r"\xff\xd8",
    "<!doctype html>",
    r".{8}\{",
)
_OR_EMPTY = "|$"
"""For a file that is written in place, which a kill can leave so."""
_BUNDLE = {DESCRIPTION: r'\{\n "format": ', WEIGHTS: _TENSORS}


class Stamps(Result):
    folder = Out("data/stamps", {r"\w+\.json": r'\{\n "code": |$'}, incremental=True)

    @classmethod
    def path_of(cls, stage: str) -> str:
        return f"{cls.folder.path}/{stage}.json"


class Images(Result):
    table = Out("data/images.csv", _IMAGES)


class Splits(Result):
    table = Out("data/splits.csv", _IMAGES)


class Crops(Result):
    folder = Out("data/crops", {"index.csv": _IMAGES, NAMED_BY_CONTENT: ""}, incremental=True)
    set_aside = Out("data/set_aside", {"set_aside.csv": "image,split,grade,status,reason\n", "set_aside.jpg": _JPEG})


class Training(Result):
    network = Out("training/network", _BUNDLE)
    maps = Out("training/maps", {r"epoch_\d+\.jpg": _JPEG + _OR_EMPTY})
    curves = Out("training/curves.csv", "epoch,val_auroc,", cache=False, git=True)

    @property
    def folder(self) -> Path:
        return self.network.parent


class Model(Result):
    folder = Out("model", _BUNDLE | {CARD: "# Model card\n"})
    validation_scores = Out("data/validation_scores.safetensors", _TENSORS)


class Evaluation(Result):
    report = Out("reports/report.html", _PAGE)
    scores = Out("reports/scores.csv", "image,patient,eye,split,grade,status,probability,")
    plots = Out("reports/plots", {r"(roc|precision_recall|calibration)\.csv": "split,"}, cache=False, git=True)
    figures = Out("reports/metrics.json", r'\{\n "val": ', cache=False, git=True)
    summary = Out("reports/summary.json", r'\{\n "val": ', cache=False, git=True, metrics=True)
    """The few figures that `dvc metrics show` can fit in a terminal."""

    def metrics(self) -> Metrics:
        return Metrics.model_validate_json(self.figures.read_bytes())


class Promotion(Result):
    record = Out("reports/promotion.json", r'\{\n "version": ', cache=False, git=True)
    page = Out(f"reports/{VERDICT_PAGE}", _PAGE)
    """The report shows it, since the report itself is written before there is a verdict."""

    def verdict(self) -> Verdict:
        return Verdict.model_validate_json(self.record.read_bytes())


class Masks(Result):
    """DVC follows the table and the receipt, which is written last, and not the many pictures."""

    table = Out("masks/predictions.csv", "(image|volume),status,reason,", cache=False, incremental=True)
    receipt = Out("masks/exported.txt", r"\d+ (images of the|test volumes)", cache=False)

    @property
    def folder(self) -> Path:
        return self.table.parent


class Scans(Result):
    folder = Out(
        "data/scans",
        {"cases.json": r'\{\n "settings": ' + _OR_EMPTY, r"[0-9a-f]{16}\.safetensors": _TENSORS + _OR_EMPTY},
    )


class Arms(Result):
    folder = Out("arms", {rf"\w+/{name}": begins for name, begins in _BUNDLE.items()})
    model = Out(Model.folder.path, _BUNDLE)


class OctEvaluation(Result):
    report = Out(Evaluation.report.path, _PAGE)
    figures = Out(Evaluation.figures.path, r'\{\n "\w+": \{', cache=False, git=True)
    summary = Out(Evaluation.summary.path, r'\{\n "test": ', cache=False, git=True, metrics=True)

    def metrics(self) -> OctMetrics:
        return OctMetrics.model_validate_json(self.figures.read_bytes())
