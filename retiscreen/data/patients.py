"""Giving each labelled photograph its patient."""

import re
import shlex

import pandas as pd

from retiscreen.data.settings import LOCAL, UNKNOWN, LabelSource, option
from retiscreen.errors import RetiscreenError
from retiscreen.io.files import stem_path
from retiscreen.io.patients import Doubt, eye_in_name, find_doubt, patient_key

_KAGGLE_NAME = re.compile(r"(.+)[_-](?:left|right)", re.IGNORECASE)


def with_patients(table: pd.DataFrame, source: LabelSource, scope: str) -> pd.DataFrame:
    """A source's rows with everyone's `patient` filled in, or a stop if there is doubt of who is who.

    An id holds in every table, and a file's name only within `scope`. Three columns are added:
    `patient_key` is equal for one patient's rows, `split_key` is what the split may hash, and `namesake` is the id by
    which a patient may be in another table too.
    """
    images = table["image"].map(stem_path)
    paths = table["location"].map(stem_path).mask(table["location"] == "", images)
    ids = table["patient"]
    if source.patients not in (None, UNKNOWN, LOCAL):
        ids = ids.mask(ids == "", _by_pattern(paths, source))
    owners = ids.mask(ids == "", images.map(lambda image: eye_in_name(image).owner))
    owner_keys = owners.map(patient_key)
    prefixes = pd.Series(f"{scope}/", table.index).mask((ids != "") & (source.patients != LOCAL), "")
    keys = prefixes + owner_keys.mask(owners == "", images)

    if source.patients in (None, LOCAL):
        doubt = find_doubt(table.assign(path=paths, id=ids, patient=keys))
        if doubt:
            raise RetiscreenError(f"{source.path} {doubt.sign}: {_remedy(doubt)}")
    settled = (source.patients == LOCAL) | ((source.patients == UNKNOWN) & (ids == ""))
    return table.drop(columns="hashed_id").assign(
        patient=prefixes + owners.str.lower().mask(owners == "", images),
        patient_key=keys,
        split_key=table["hashed_id"].mask(table["hashed_id"] == "", images.map(_hashed_name)).str.lower(),
        namesake=owner_keys.mask(settled, ""),
    )


def _by_pattern(paths: pd.Series, source: LabelSource) -> pd.Series:
    pattern = re.compile(source.patients or "")

    def patient_in(path: str) -> str:
        match = pattern.search(path.rpartition("/")[2]) or pattern.search(path)
        if not (match and match[1]):
            raise RetiscreenError(f"{source.path}: the pattern for patients, {pattern.pattern}, does not fit {path}")
        return match[1]

    return paths.map(patient_in)


def _hashed_name(image: str) -> str:
    """Of a name's endings only Kaggle's is dropped. Dropping more would move patients that version 0.2.0 placed."""
    stem = image.rpartition("/")[2]
    match = _KAGGLE_NAME.fullmatch(stem)
    return match[1] if match else stem


def _remedy(doubt: Doubt) -> str:
    otherwise = f"To count each image without a patient as a person of its own, add {option('patients', UNKNOWN)}"
    if doubt.title:
        return f"if that is the patient, add --column {shlex.quote(f'patient={doubt.title}')}. {otherwise}"
    if doubt.pattern:
        return f"if the shared part is the patient, add {option('patients', shlex.quote(doubt.pattern))}. {otherwise}"
    return f"give every row its patient. {otherwise}"
