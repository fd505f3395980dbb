"""Which images a model was trained or calibrated on, by digests that say nothing else of them.

Each image leaves two: that of its file, which holds at any crop size, and that of its crop, which holds when only the
file's metadata changes. They are sorted together, so they cannot be paired with each other or with a row. No digest
survives resizing: one that did would be a fingerprint of the retina, in a file that is shared. Such copies are found by
comparing pictures, where the model's workspace is at hand.
"""

from typing import Any

import pandas as pd

from retiscreen.data.copies import is_copy, near_pairs
from retiscreen.data.crop_set import CropSet
from retiscreen.prediction.description import Description

TRAINED = "the model was trained on this image, or on another of this patient"
_COLUMNS = ("source_hash", "crop_hash")
_ORIGINAL = "original_hash"
_DIGITS = 16


def digests_of(rows: pd.DataFrame, earlier: str | None = None) -> str:
    """Joined into one text, with those of an `earlier` one."""
    own = {digest[:_DIGITS] for column in _COLUMNS for digest in rows[column] if digest}
    return "".join(sorted(own | _split(earlier)))


def of_known_patients(rows: pd.DataFrame, digests: str | None) -> pd.Series:
    """Whether each image is among the digests, or another of the same patient among these rows is."""
    listed = _split(digests)
    known = rows.filter([*_COLUMNS, _ORIGINAL]).map(lambda digest: digest[:_DIGITS] in listed).any(axis=1)
    return rows["patient"].isin(rows["patient"][known])


def without_trained(crops: CropSet, model: Description) -> CropSet:
    """With the patients that the model was trained on excluded, unless they are in the `train` split."""
    rows: pd.DataFrame = crops.rows.copy()
    counted = (rows["status"] != "excluded") & (rows["split"] != "train")
    rows.loc[counted & of_known_patients(rows, model.trained_on), ["status", "reason"]] = ["excluded", TRAINED]
    return CropSet(crops.folder, rows)


def with_originals(crops: CropSet, originals: CropSet | None) -> CropSet:
    """Each resized, mirrored or recompressed copy of one of `originals` is then known by that one's digest too."""
    if originals is None:
        return crops
    theirs, ours = (list(own.rows[own.rows["perceptual_hash"] != ""].itertuples()) for own in (originals, crops))
    both: list[Any] = [*theirs, *ours]
    digests = pd.Series("", crops.rows.index, object)
    for one, other, axes in near_pairs(row.perceptual_hash for row in both):
        if one < len(theirs) <= other and is_copy(originals.crop(both[one]), crops.crop(both[other]), axes):
            digests[both[other].Index] = both[one].source_hash
    return CropSet(crops.folder, crops.rows.assign(**{_ORIGINAL: digests}))


def _split(digests: str | None) -> set[str]:
    joined = digests or ""
    return {joined[start : start + _DIGITS] for start in range(0, len(joined), _DIGITS)}
