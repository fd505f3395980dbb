"""Evaluating on a label table outside any workspace."""

from pathlib import Path
from tempfile import TemporaryDirectory

from retiscreen.data.crop_set import CropSet
from retiscreen.data.inventory import take_inventory
from retiscreen.data.settings import DownloadSettings
from retiscreen.errors import RetiscreenError
from retiscreen.evaluation.assess import assess
from retiscreen.evaluation.settings import EvaluateSettings
from retiscreen.io.files import Files
from retiscreen.io.memo import Memo
from retiscreen.prediction.predictor import Predictor
from retiscreen.reporting.phrases import Figures


def assess_table(
    predictor: Predictor, labels: str, lesions: str | None, files: Files, out: Path, rival: Predictor | None
) -> Figures:
    """Rows of the `train` split are left out, and rows with no split count as test."""
    images = take_inventory(files, DownloadSettings(labels=[labels], max_missing=1), Memo())
    images = images[images["split"] != "train"].replace({"split": {"": "test"}})
    if images.empty:
        raise RetiscreenError(f"{labels} has only train rows")
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=out, prefix=".crops") as scratch:
        sizes = {model.size for model in (predictor, rival) if model}
        crops = {size: CropSet.make(Path(scratch, str(size)), images, files, size, code_version="") for size in sizes}
        own = crops[predictor.size]
        if not len(own.usable()):
            raise RetiscreenError(f"no image in {labels} can be used, most often as {own.rows['reason'].mode()[0]!r}")
        other = (rival, crops[rival.size]) if rival else None
        return assess(predictor, own, EvaluateSettings(lesions=lesions), files, out, other)
