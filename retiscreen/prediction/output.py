"""A folder of predictions: predictions.csv, and a mask, heatmap and overlay for each gradable photograph."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from retiscreen.fundus.geometry import field_mask
from retiscreen.io.files import Files
from retiscreen.io.inputs import Input
from retiscreen.io.journal import Row
from retiscreen.io.predictions import fill_folder
from retiscreen.prediction.predictor import Finding, Prediction, Predictor
from retiscreen.prediction.reader import map_single_threaded
from retiscreen.reporting.pictures import encoded, outlined

PICTURES = {"mask": ".png", "heatmap": ".png", "overlay": ".jpg"}
_COLUMNS = ["image", "status", "reason", "probability", "referable", "lesion_fraction", *PICTURES]
_OVERLAY_SIDE = 1600


def write_predictions(
    predictor: Predictor, inputs: list[Input], versions: list[str], files: Files, out: Path, code_version: str
) -> pd.DataFrame:
    """Score what the folder does not hold yet. `versions` tell a changed input, and `code_version` changed code."""
    job = f"{predictor.bundle.checksum} {predictor.threshold} {code_version}"
    by_stem = {item.unique_stem: item for item in inputs}

    def work(stems: list[str]) -> Iterator[Row]:
        return map_single_threaded(
            lambda item: _write(out, item, predictor.predict_one(files, item)), map(by_stem.__getitem__, stems)
        )

    stamps = {item.unique_stem: f"{job} {version}" for item, version in zip(inputs, versions, strict=True)}
    return fill_folder(out, stamps, work, _COLUMNS, PICTURES)


def _write(out: Path, item: Input, prediction: Prediction) -> Row:
    paths = {kind: f"{kind}s/{item.unique_stem}{suffix}" for kind, suffix in PICTURES.items()}
    row = {"image": item.image, "status": prediction.status, "reason": prediction.reason}
    if (finding := prediction.finding) is None:
        return row
    for kind, pixels in zip(PICTURES, (finding.mask(), finding.heatmap(), _overlay(finding)), strict=True):
        (out / paths[kind]).write_bytes(encoded(pixels, PICTURES[kind]))
    numbers = {"probability": finding.probability, "lesion_fraction": round(finding.lesion_fraction, 6)}
    return row | numbers | {"referable": finding.referable} | paths


def _overlay(finding: Finding) -> np.ndarray:
    pixels = finding.photograph.pixels
    if (scale := _OVERLAY_SIDE / max(pixels.shape)) < 1:
        pixels = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    frame = (pixels.shape[1], pixels.shape[0])
    # Some cameras print the patient's name beside the retina.
    field = finding.crop.geometry.to_frame(field_mask(len(finding.evidence)), frame)
    pixels = cv2.bitwise_and(pixels, pixels, mask=field)
    return outlined(pixels, finding.mask(frame)) if finding.referable else pixels
