"""Fitting a model's probabilities, thresholds and gate to one site's graded photographs."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pandas as pd
from sklearn.model_selection import StratifiedKFold

from retiscreen.data.crop_set import CropSet
from retiscreen.data.inventory import take_inventory
from retiscreen.data.settings import DownloadSettings
from retiscreen.errors import RetiscreenError
from retiscreen.evaluation.calibration import fit_decisions
from retiscreen.evaluation.card import card
from retiscreen.evaluation.finish import calibrated
from retiscreen.evaluation.known_images import with_originals, without_trained
from retiscreen.evaluation.settings import CalibrateSettings
from retiscreen.evaluation.summary import cases_of, with_decisions
from retiscreen.io.bundle import CARD, Bundle
from retiscreen.io.files import Files
from retiscreen.io.memo import Memo
from retiscreen.prediction.decisions import Decisions
from retiscreen.prediction.description import Description
from retiscreen.progress import log
from retiscreen.reporting.metrics import figures
from retiscreen.reporting.phrases import HEADLINES, with_interval

FEWEST_PATIENTS = 20
"""Of each class. With fewer, a threshold for 90% sensitivity rests on one patient or none."""
_FOLDS = 5
_RESAMPLES = 2000


class Recalibration(NamedTuple):
    version: str
    files: dict[str, bytes]
    comparison: list[dict[str, str]]
    """A table of what the old and new operating points give at the site."""
    refused: float
    """The share of its photographs that the new bundle would not grade."""


def recalibrate(
    model: Bundle[Description],
    sources: DownloadSettings,
    settings: CalibrateSettings,
    files: Files,
    originals: CropSet | None,
) -> Recalibration:
    """On all rows but those of the `test` split, and those of patients that the model was trained on.

    `originals` are the crops in the model's workspace.
    """
    old = model.description.require_decisions()
    listed = take_inventory(files, sources, Memo())
    images = listed[listed["split"] != "test"].assign(split="val")
    if len(images) < len(listed):
        log.info("Left out %s test images, to check the result on", f"{len(listed) - len(images):,}")
    _check_enough(images.dropna(subset="referable"))
    with TemporaryDirectory() as scratch:
        crops = CropSet.make(Path(scratch), images, files, model.description.preprocessing.size, "")
        crops = without_trained(with_originals(crops, originals), model.description)
        usable = crops.usable().rows
        _check_enough(usable)
        counts = model.description.lineage.images | {"val": len(usable)}
        bundle, scores = calibrated(
            model, crops, crops, settings, {"recalibrated_from": model.version, "images": counts}
        )
    rows = scores.beside(usable)
    points = {"Old": _decided(rows, old), "New, cross-validated": _cross_validated(rows, settings)}
    refused = (with_decisions(rows, bundle.description.require_decisions())["status"] != "ok").mean()
    stored = {CARD: card(bundle.description, usable)} | bundle.files()
    return Recalibration(bundle.version, stored, _comparison(points), refused)


def _referable_by_patient(rows: pd.DataFrame) -> pd.Series:
    return rows.groupby("patient")["referable"].max().astype(bool)


def _check_enough(rows: pd.DataFrame) -> None:
    is_referable = _referable_by_patient(rows)
    referable, others = int(is_referable.sum()), int((~is_referable).sum())
    if min(referable, others) < FEWEST_PATIENTS:
        raise RetiscreenError(
            f"calibrating needs {FEWEST_PATIENTS} patients with referable disease and {FEWEST_PATIENTS} without, and "
            f"there are {referable} and {others}. Test rows and patients that the model was trained on do not count"
        )


def _decided(rows: pd.DataFrame, decisions: Decisions) -> pd.DataFrame:
    decided = with_decisions(rows, decisions)
    return decided.assign(refers_patient=decided["probability"] >= decisions.patient_threshold())


def _cross_validated(rows: pd.DataFrame, settings: CalibrateSettings) -> pd.DataFrame:
    """Each patient is decided by a fit that did not see them."""
    is_referable = _referable_by_patient(rows)
    folds = StratifiedKFold(_FOLDS, shuffle=True, random_state=0).split(is_referable, is_referable)
    held_out = (rows["patient"].isin(is_referable.index[patients]) for _, patients in folds)
    return pd.concat(_decided(rows[held], fit_decisions(rows[~held], settings)) for held in held_out)


def _comparison(points: dict[str, pd.DataFrame]) -> list[dict[str, str]]:
    table = []
    for unit in ("Photographs", "Patients"):
        for name, rows in points.items():
            if unit == "Patients":
                rows = rows.assign(referred=rows["refers_patient"])
                rows = rows.groupby("patient", as_index=False)[["referable", "probability", "referred"]].max()
            found = figures(cases_of(rows), _RESAMPLES)
            shown = {HEADLINES[figure]: with_interval(found, figure) for figure in ("sensitivity", "specificity")}
            table.append({"Counted": f"{len(rows):,} {unit.lower()}", "Threshold": name} | shown)
    return table
