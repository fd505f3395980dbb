"""Evaluating on a label table outside any workspace."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from retiscreen.data.crop_set import CropSet
from retiscreen.data.inventory import take_inventory
from retiscreen.data.settings import DownloadSettings
from retiscreen.errors import RetiscreenError
from retiscreen.evaluation.assess import METRICS, PLOTS, REPORT, SCORES, assess, decided
from retiscreen.evaluation.curves import AXES
from retiscreen.evaluation.known_images import TRAINED, of_known_patients, with_originals, without_trained
from retiscreen.evaluation.settings import EvaluateSettings
from retiscreen.evaluation.subgroups import check_named
from retiscreen.io.destination import Destination
from retiscreen.io.files import Files
from retiscreen.io.memo import Memo
from retiscreen.io.predictions import has_header
from retiscreen.prediction.predictor import Predictor
from retiscreen.progress import log

_HEADERS = {
    SCORES: r"image,patient,eye,split,grade,status,probability,referred,marked(,\w+_both_eyes)*(,\"?extra:.*)?",
    METRICS: r'\{\n "(val|test)": \{\n  "images": \d+,?',
    REPORT: r"(?s:<!doctype html>.*<title>Screening model report</title>)",
} | {PLOTS[name]: ",".join(["split", *axes]) for name, axes in AXES.items()}


def assess_table(
    predictor: Predictor,
    sources: DownloadSettings,
    settings: EvaluateSettings,
    files: Files,
    rival: Predictor | None,
    originals: Mapping[Predictor, CropSet | None],
) -> dict[str, bytes]:
    """Rows with no split count as test. The `train` split is left out, as are patients that it was trained on.

    `originals` are the crops in each model's workspace.
    """
    images = take_inventory(files, sources, Memo())
    images = images[images["split"] != "train"].replace({"split": {"": "test"}})
    if images.empty:
        raise RetiscreenError("the label table has only train rows")
    check_named(images, settings.subgroups)
    with TemporaryDirectory() as scratch:
        sizes = {model.size for model in (predictor, rival) if model}
        crops = {size: CropSet.make(Path(scratch, str(size)), images, files, size, "") for size in sizes}
        own = _held_out(crops[predictor.size], predictor, originals[predictor])
        if not len(own.usable()):
            raise RetiscreenError(f"no listed image can be used, most often as {own.rows['reason'].mode()[0]!r}")
        theirs = decided(rival, _held_out(crops[rival.size], rival, originals[rival])) if rival else None
        return assess(predictor, own, decided(predictor, own), settings, files, theirs)


def recognise(destination: Destination) -> list[str]:
    """An evaluation's files by their form."""
    return [name for name, header in _HEADERS.items() if has_header(destination, name, header)]


def _held_out(crops: CropSet, predictor: Predictor, originals: CropSet | None) -> CropSet:
    description = predictor.bundle.description
    if description.trained_on is None:
        log.warning("Model %s has no record of its training images, so none can be left out", predictor.bundle.version)
    rows = without_trained(with_originals(crops, originals), description).rows
    if trained := int((rows["reason"] == TRAINED).sum()):
        log.warning("Left out, since %s: %s images", TRAINED, f"{trained:,}")
    fitted = of_known_patients(rows, description.calibrated_on) & (rows["split"] == "test")
    if fitted.any():
        log.warning("Counted as validation, since the thresholds were fitted to them: %s images", f"{fitted.sum():,}")
    return CropSet(crops.folder, rows.assign(split=rows["split"].mask(fitted, "val")))
