"""A folder of predictions: predictions.csv, and a mask, heatmap and overlay for each gradable photograph."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from retiscreen.data.files import Files
from retiscreen.data.inputs import Input
from retiscreen.data.journal import Journal, Row
from retiscreen.data.tables import write_sheet
from retiscreen.fundus.geometry import field_of_view
from retiscreen.parallel import in_order
from retiscreen.prediction.pictures import encoded, outlined
from retiscreen.prediction.predictor import Finding, Prediction, Predictor
from retiscreen.progress import track

TABLE = "predictions.csv"
PICTURES = {"mask": ".png", "heatmap": ".png", "overlay": ".jpg"}
_COLUMNS = ["image", "status", "reason", "probability", "referable", "lesion_fraction", *PICTURES]
_OVERLAY_SIDE = 1600


def write_predictions(
    predictor: Predictor, inputs: list[Input], versions: list[str], files: Files, out: Path, recipe: str
) -> pd.DataFrame:
    """Score what the folder does not hold yet. `versions` tell a changed input, and `recipe` changed code."""
    job = f"{predictor.bundle.checksum} {predictor.threshold} {recipe}"
    stamps = {item: f"{job} {version}" for item, version in zip(inputs, versions, strict=True)}
    with Journal.open(out) as journal:
        # An old table would speak of pictures that are about to be replaced.
        (out / TABLE).unlink(missing_ok=True)
        for kind in PICTURES:
            (out / f"{kind}s").mkdir(exist_ok=True)
        todo = [item for item in inputs if not _is_done(journal.get(item.unique_stem, stamps[item]), out)]
        for item in todo:
            journal.forget(item.unique_stem)
        rows = in_order(partial(_write, out), zip(todo, predictor.predict_each(todo, files), strict=True))
        for item, row in zip(todo, track(rows, len(todo), "Scoring"), strict=True):
            journal.put(item.unique_stem, stamps[item], row)
        table = pd.DataFrame((journal.get(item.unique_stem) for item in inputs), columns=_COLUMNS)
        write_sheet(table, out / TABLE)
    return table


def picture_paths(table: pd.DataFrame) -> list[str]:
    return [path for kind in PICTURES for path in table[kind].dropna()]


def remove_others(table: pd.DataFrame, out: Path) -> None:
    """Delete pictures that the table does not name."""
    named = {out / path for path in picture_paths(table)}
    for path in [path for kind in PICTURES for path in (out / f"{kind}s").iterdir() if path not in named]:
        path.unlink()


def _is_done(row: Row | None, out: Path) -> bool:
    return row is not None and row["status"] == "ok" and all((out / row[kind]).exists() for kind in PICTURES)


def _write(out: Path, scored: tuple[Input, Prediction]) -> Row:
    item, prediction = scored
    paths = {kind: f"{kind}s/{item.unique_stem}{suffix}" for kind, suffix in PICTURES.items()}
    row = {"image": item.image, "status": prediction.status, "reason": prediction.reason}
    if (finding := prediction.finding) is None:
        for path in paths.values():
            (out / path).unlink(missing_ok=True)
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
    field = finding.crop.geometry.to_frame(field_of_view(len(finding.evidence)), frame)
    pixels = cv2.bitwise_and(pixels, pixels, mask=field)
    return outlined(pixels, finding.mask(frame)) if finding.referable else pixels
