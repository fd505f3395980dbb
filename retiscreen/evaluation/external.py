"""Evaluating on a label table outside any workspace."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from retiscreen.data.crop_set import CropSet
from retiscreen.data.inventory import take_inventory
from retiscreen.data.settings import DownloadSettings
from retiscreen.errors import RetiscreenError
from retiscreen.evaluation.assess import METRICS, PLOTS, REPORT, SCORES, assess, decided
from retiscreen.evaluation.curves import AXES
from retiscreen.evaluation.settings import EvaluateSettings
from retiscreen.evaluation.subgroups import check_named
from retiscreen.evaluation.trained_on import of_trained_patients
from retiscreen.io.destination import Destination
from retiscreen.io.files import Files
from retiscreen.io.memo import Memo
from retiscreen.io.predictions import has_header
from retiscreen.prediction.predictor import Predictor
from retiscreen.progress import log

_TRAINED = "the model was trained on this image, or on another of this patient"
_HEADERS = {
    SCORES: r"image,patient,eye,split,grade,status,probability,referred,marked(,\w+_both_eyes)*(,\"?extra:.*)?",
    METRICS: r'\{\n "(val|test)": \{\n  "images": \d+,?',
    REPORT: r"(?s:<!doctype html>.*<title>Screening model report</title>)",
} | {PLOTS[name]: ",".join(["split", *axes]) for name, axes in AXES.items()}


def assess_table(
    predictor: Predictor, sources: DownloadSettings, settings: EvaluateSettings, files: Files, rival: Predictor | None
) -> dict[str, bytes]:
    """Rows with no split count as test. The `train` split is left out, as are patients that the model knows."""
    images = take_inventory(files, sources, Memo())
    images = images[images["split"] != "train"].replace({"split": {"": "test"}})
    if images.empty:
        raise RetiscreenError("the label table has only train rows")
    check_named(images, settings.subgroups)
    with TemporaryDirectory() as scratch:
        sizes = {model.size for model in (predictor, rival) if model}
        crops = {size: CropSet.make(Path(scratch, str(size)), images, files, size, "") for size in sizes}
        own = _without_trained(crops[predictor.size], predictor)
        if not len(own.usable()):
            raise RetiscreenError(f"no listed image can be used, most often as {own.rows['reason'].mode()[0]!r}")
        theirs = decided(rival, _without_trained(crops[rival.size], rival)) if rival else None
        return assess(predictor, own, decided(predictor, own), settings, files, theirs)


def recognise(destination: Destination) -> list[str]:
    """An evaluation's files by their form."""
    return [name for name, header in _HEADERS.items() if has_header(destination, name, header)]


def _without_trained(crops: CropSet, predictor: Predictor) -> CropSet:
    description = predictor.bundle.description
    if description.trained_on is None:
        log.warning("Model %s has no record of its training images, so none can be left out", predictor.bundle.version)
    known = of_trained_patients(crops.rows, description) & (crops.rows["status"] != "excluded")
    if known.any():
        log.warning("Left out, since %s: %s images", _TRAINED, f"{known.sum():,}")
    rows: pd.DataFrame = crops.rows.copy()
    rows.loc[known, ["status", "reason"]] = ["excluded", _TRAINED]
    return CropSet(crops.folder, rows)
