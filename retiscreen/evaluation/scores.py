"""A model's scores of labelled crops. A run works each out once, and later stages read them."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from safetensors.numpy import load_file, save

from retiscreen.data.crop_set import CropSet
from retiscreen.io.destination import Folder
from retiscreen.prediction.reader import Reader, map_single_threaded
from retiscreen.progress import track

MARKED_SHARE = 0.001
"""An eye counts as marked when its mask covers more than this share of the retina."""
GRADE_LOGITS = [f"logit_grade{grade}" for grade in (1, 2, 3, 4)]
_LEVELS = 257


@dataclass(frozen=True)
class Scores:
    """Each array has an entry for each image that has a crop."""

    row: np.ndarray
    """Its place in the index of crops."""
    logit: np.ndarray
    grade_logits: np.ndarray
    marked: np.ndarray
    """The share of the retina that a mask would cover, at each level from 0 to 256."""
    verdict: np.ndarray
    """The gate's."""

    @classmethod
    def of(cls, reader: Reader, crops: CropSet) -> Self:
        cropped = crops.rows[crops.rows["status"].isin(("ok", "ungradable"))]

        def score(row: Any) -> tuple[Any, ...]:
            crop = crops.crop(row)
            reading = reader.read(crop)
            marked = pixels_from_level(reading.evidence) / crop.geometry.retina_area(len(reading.evidence))
            return row.Index, reading.logit, reading.grade_logits, marked, reading.verdict.value

        scored = list(track(map_single_threaded(score, cropped.itertuples()), len(cropped), "Scoring"))
        if not scored:
            none = np.zeros(0, int)
            return cls(none, np.zeros(0), np.zeros((0, len(GRADE_LOGITS))), np.zeros((0, _LEVELS)), none)
        return cls(*map(np.array, zip(*scored, strict=True)))

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**load_file(path))

    def save(self, path: Path) -> None:
        Folder(path.parent).put(path.name, save({field.name: getattr(self, field.name) for field in fields(self)}))

    def beside(self, rows: pd.DataFrame, mask_level: int = 255) -> pd.DataFrame:
        """Rows of the index with their logits, which are NaN where there is no crop.

        `marked` is the share of the retina in the mask, and `marked_level` the lowest level that leaves it unmarked.
        """
        table = pd.DataFrame(self.grade_logits, self.row, GRADE_LOGITS).assign(
            logit=self.logit,
            verdict=self.verdict,
            marked=self.marked[:, mask_level],
            marked_level=np.argmax(self.marked <= MARKED_SHARE, axis=1),
        )
        return rows.join(table.astype(float))


def pixels_from_level(evidence: np.ndarray) -> np.ndarray:
    """How many pixels are at each level or above."""
    return np.bincount(evidence.ravel(), minlength=_LEVELS)[::-1].cumsum()[::-1]
