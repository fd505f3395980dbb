"""Scoring photographs: a row of predictions.csv for each, and pictures for each gradable one."""

from collections.abc import Iterator, Mapping
from functools import lru_cache

import cv2
import numpy as np

from retiscreen.fundus.geometry import field_mask
from retiscreen.fundus.lesions import LESION_KINDS
from retiscreen.io.files import Files
from retiscreen.io.inputs import Input
from retiscreen.io.job import Outcome, Task
from retiscreen.io.journal import Row
from retiscreen.io.predictions import ScoringJob
from retiscreen.prediction.decisions import GRADE_COLUMNS
from retiscreen.prediction.finding import Finding, Prediction
from retiscreen.prediction.predictor import Predictor
from retiscreen.prediction.reader import map_single_threaded
from retiscreen.progress import track
from retiscreen.reporting.pictures import jpeg, outlined, outlined_by_kind
from retiscreen.reporting.png import grey_png

_FIRST_COLUMNS = ["image", "status", "reason", "probability", "referable", "lesion_fraction"]
_FIRST_COLUMNS += ["mask", "heatmap", "overlay"]
_OVERLAY_SIDE = 1600


class PhotographJob(ScoringJob[Input]):
    pictures = {"mask": ".png", "heatmap": ".png", "overlay": ".jpg", "kinds": ".png"}
    columns = [*_FIRST_COLUMNS, "predicted_grade", *GRADE_COLUMNS, *LESION_KINDS, "kinds"]
    released_header = ",".join(_FIRST_COLUMNS)

    def __init__(self, predictor: Predictor, inputs: Mapping[Input, str], files: Files, code_version: str) -> None:
        """Each of `inputs` comes with a text that changes when its file does."""
        self._predictor = predictor
        self._inputs = inputs
        self._files = files
        self._version = f"{predictor.bundle.checksum} {predictor.threshold} {code_version}"
        self.model_version = predictor.bundle.version

    def tasks(self) -> list[Task[Input]]:
        return [self.task(item, item.unique_stem, f"{self._version} {own}") for item, own in self._inputs.items()]

    def outcomes(self, items: list[Input]) -> Iterator[Outcome]:
        return track(map_single_threaded(self._outcome, items), len(items), "Scoring")

    def _outcome(self, item: Input) -> Outcome:
        prediction = self._predictor.predict_one(self._files, item)
        return self.outcome(item.unique_stem, self.row(item, prediction), self.picture_files(prediction))

    def row(self, item: Input, prediction: Prediction) -> Row:
        row: Row = {"image": item.image, "status": prediction.status, "reason": prediction.reason}
        return row | _numbers(prediction.finding) if prediction.finding else row

    def picture_files(self, prediction: Prediction) -> dict[str, bytes]:
        """By column."""
        finding = prediction.finding
        if finding is None:
            return {}
        return _masks(finding) | {
            "heatmap": grey_png(finding.heatmap()),
            "overlay": jpeg(_overlay(finding)),
        }


def _numbers(finding: Finding) -> Row:
    row: Row = {
        "probability": finding.probability,
        "referable": finding.referable,
        "lesion_fraction": round(finding.lesion_fraction, 6),
        "predicted_grade": finding.predicted_grade,
    }
    if finding.grade_probabilities is not None:
        row.update(zip(GRADE_COLUMNS, finding.grade_probabilities.round(6).tolist(), strict=True))
    row.update(finding.lesion_counts or {})
    return row


def _masks(finding: Finding) -> dict[str, bytes]:
    if not finding.referable:
        empty = _empty_mask(finding.crop.geometry.width, finding.crop.geometry.height)
        return {"mask": empty} if finding.reading.kinds is None else {"mask": empty, "kinds": empty}
    mask = finding.mask()
    kinds = finding.kinds(mask)
    masks = {"mask": mask} if kinds is None else {"mask": mask, "kinds": kinds}
    return {column: grey_png(pixels) for column, pixels in masks.items()}


@lru_cache(maxsize=32)
def _empty_mask(width: int, height: int) -> bytes:
    """Most eyes have one, and a camera has few sizes."""
    return grey_png(np.zeros((height, width), np.uint8))


def _overlay(finding: Finding) -> np.ndarray:
    pixels = finding.photograph.pixels
    scale = _OVERLAY_SIDE / max(pixels.shape)
    if scale < 1:
        pixels = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    frame = (pixels.shape[1], pixels.shape[0])
    # Some cameras print the patient's name beside the retina.
    field = finding.crop.geometry.to_frame(field_mask(len(finding.evidence)), frame)
    pixels = cv2.bitwise_and(pixels, pixels, mask=field)
    if not finding.referable:
        return pixels
    mask = finding.mask(frame)
    kinds = finding.kinds(mask)
    return outlined(pixels, mask) if kinds is None else outlined_by_kind(pixels, kinds)
