"""Giving each photograph its patient."""

import re
import shlex
from collections.abc import Sequence

import pandas as pd

from retiscreen.data.labels import PATIENTS_FORM, read_eyes
from retiscreen.data.name_index import NameIndex
from retiscreen.data.settings import LOCAL, UNKNOWN, LabelSource, option
from retiscreen.errors import RetiscreenError, some_of
from retiscreen.io.files import Entry, Files, stem_path
from retiscreen.io.patients import Doubt, eye_in_name, find_doubt, patient_key, read_ids
from retiscreen.io.sheets import read_file, read_sheets
from retiscreen.progress import log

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


def read_patients(files: Files, table: str | None, locations: Sequence[str]) -> pd.DataFrame:
    """The `patient` and `eye` of each photograph to score, in order: from a table, or else from its name.

    A photograph of which neither says anything is a patient by itself, called by its location.
    """
    rows = pd.DataFrame([eye_in_name(stem_path(location)) for location in locations], columns=["patient", "eye"])
    if table:
        listed = _listed_patients(files, table, locations).reindex(locations).reset_index(drop=True)
        unlisted = [location for location, eye in zip(locations, listed["eye"], strict=True) if pd.isna(eye)]
        if unlisted:
            log.warning("%s has no row for %s", table, some_of(unlisted))
        rows = listed.mask(listed == "").fillna(rows)
    first_spelling = rows["patient"].groupby(rows["patient"].map(patient_key)).transform("first")
    return rows.assign(patient=first_spelling.mask(first_spelling == "", pd.Series(locations)))


def _listed_patients(files: Files, table: str, locations: Sequence[str]) -> pd.DataFrame:
    """Indexed by location, for those that the table lists."""
    index = NameIndex(Entry(location, location) for location in locations)
    parts = []
    for sheet in read_sheets(read_file(files, table), table, PATIENTS_FORM):
        ids = read_ids(sheet)
        if (ids != "").any():
            sheet.refuse(ids == "", "has no patient, though other rows have: fill it in")
        found = sheet.cells["image"].map(index.find)
        parts.append(pd.DataFrame({"location": found, "key": ids.map(patient_key), "patient": ids}))
        parts[-1]["eye"] = read_eyes(sheet)
    rows = pd.concat(parts).query("location != ''").drop_duplicates(["location", "key", "eye"])
    if rows.empty:
        raise RetiscreenError(f"{table} names none of the photographs: give their file names in its image column")
    twice = rows["location"][rows["location"].duplicated()]
    if len(twice):
        raise RetiscreenError(f"{table} gives two patients or eyes for {some_of(twice)}")
    return rows.set_index("location")[["patient", "eye"]]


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
