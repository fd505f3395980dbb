"""What a table says of each image, as typed columns.

`grade` is 0 to 4. `referable` follows from it, or stands alone where the labels say no more. `gradable` is false where
the table marks the image as too poor to grade. Each is missing where the table does not say. `corrected` is true
where download.corrections changed the label or added the image, and is never missing.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from retiscreen.io.tables import read_table

GRADES = 5
REFERABLE_GRADE = 2
LABELS = ["grade", "referable", "gradable"]
_TRUTH = {"True": True, "False": False}


def with_typed_labels(rows: pd.DataFrame) -> pd.DataFrame:
    """From those columns as text. Only `grade` need be there."""
    grade = pd.to_numeric(rows["grade"].replace("", None)).astype("Int64")
    referable = (grade >= REFERABLE_GRADE).fillna(_truth(rows, "referable"))
    corrected = _truth(rows, "corrected").fillna(False).astype(bool)
    return rows.assign(grade=grade, referable=referable, gradable=_truth(rows, "gradable"), corrected=corrected)


def read_images(path: Path) -> pd.DataFrame:
    """A table of labelled images that an earlier stage wrote."""
    return with_typed_labels(read_table(path))


def is_labelled(rows: pd.DataFrame) -> pd.Series:
    return rows["referable"].notna()


def is_referable(rows: pd.DataFrame) -> pd.Series:
    """Of labelled rows."""
    return rows["referable"].astype(bool)


def is_healthy(rows: pd.DataFrame) -> pd.Series:
    """Grade 0. Where the labels give no grade, an eye that is not referable is the nearest thing."""
    return (rows["grade"] == 0).fillna(~rows["referable"]).fillna(False).astype(bool)


def grade_steps(rows: pd.DataFrame) -> np.ndarray:
    """(N, 4) float32 for labelled rows: whether the grade is 1, 2, 3 and 4 or more. NaN where they do not say."""
    referable = is_referable(rows).to_numpy()
    grade = rows["grade"].to_numpy(float, na_value=np.nan)
    lowest = np.where(np.isnan(grade), np.where(referable, REFERABLE_GRADE, 0), grade)
    highest = np.where(np.isnan(grade), np.where(referable, GRADES - 1, REFERABLE_GRADE - 1), grade)
    steps = np.arange(1, GRADES)
    return np.select([lowest[:, None] >= steps, highest[:, None] < steps], [1, 0], np.nan).astype(np.float32)


def _truth(rows: pd.DataFrame, column: str) -> pd.Series:
    cells = rows[column] if column in rows else pd.Series("", rows.index)
    return cells.astype(str).map(_TRUTH).astype("boolean")
