"""Which images a model was trained on, by digests that say nothing else of them.

Each image leaves two: that of its file, which holds at any crop size, and that of its crop, which holds when only the
file's metadata changes. They are sorted together, so they cannot be paired with each other or with a row.
"""

import pandas as pd

from retiscreen.prediction.description import Description

_COLUMNS = ("source_hash", "crop_hash")
_DIGITS = 16


def digests_of(rows: pd.DataFrame) -> str:
    return "".join(sorted({digest[:_DIGITS] for column in _COLUMNS for digest in rows[column] if digest}))


def of_trained_patients(rows: pd.DataFrame, model: Description) -> pd.Series:
    """Whether the model was trained on each image, or on another of the same patient among these rows."""
    joined = model.trained_on or ""
    digests = {joined[start : start + _DIGITS] for start in range(0, len(joined), _DIGITS)}
    known = rows[list(_COLUMNS)].map(lambda digest: digest[:_DIGITS] in digests).any(axis=1)
    return rows["patient"].isin(rows["patient"][known])
