"""Who a photograph or an OCT volume is of: by a table's id, or else by the eye at the end of its name."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pandas as pd

from retiscreen.errors import some_of
from retiscreen.io.sheets import EXTRA, Sheet, meaning_of, plain, without_placeholders

_NUMBER = "(id|no|nr|num|number|code|identifier)"
_HASHED_TITLES = ("patient", "patientid")
PATIENT_TITLES = (
    *_HASHED_TITLES,
    f"(pat|pt|patient){_NUMBER}|idpatient",
    f"mrn|(medicalrecord|nhs){_NUMBER}",
    f"(subject|participant|person){_NUMBER}?",
)
EYE_WORDS = {"left": "(left|l|os|le)(eye)?", "right": "(right|r|od|re)(eye)?"}

_GAP = r"[ _.-]"
_EYE = rf"(?P<eye>left|right|os|od|le|re|l|r)({_GAP}?eye)?({_GAP}?\d)?"  # the digit numbers an eye's fields
_EYE_IN_NAME = re.compile(rf"(.*/)?(?P<owner>[^/]+?)(/|{_GAP}+|(?<=\d)){_EYE}", re.IGNORECASE)
_LIKE_AN_ID = re.compile(rf".*(name|birth|birthdate|dob|{_NUMBER})|case|record|chart|pa[ctz]ient[ei]?n?")
_PARTS_OF_A_PATH = (r"([^/_ .-]+)[_ .-][^/]*$", r"([^/]+)[_ .-][^/_ .-]+$", r"([^/]+)/[^/]+$")
_MOST_OF_ONE_PATIENT = 8  # a larger group is more likely a day's work or a camera
_FEWEST_GROUPS = 8  # fewer may be chance


class EyeInName(NamedTuple):
    owner: str = ""
    eye: str = ""


class Doubt(NamedTuple):
    """A sign that a patient may be split in two, and the column or the pattern that would tie them, if any."""

    sign: str
    title: str = ""
    pattern: str = ""


def patient_key(spelling: str) -> str:
    """The same for the ways to write one id: `P1` and `p1`, or `00012`, `12` and `12.0`."""
    text = unicodedata.normalize("NFKC", spelling).strip().casefold()
    text = re.sub(r"^(\d+)\.0+$", r"\1", text)
    return re.sub(r"^(\D*)0+(?=\d)", r"\1", text)


def eye_in_name(path: str) -> EyeInName:
    """From a path with no suffix, such as `12_OD`, `12-left_2` or `12/OS`. Both are empty if it names no eye."""
    match = _EYE_IN_NAME.fullmatch(path)
    return EyeInName(match["owner"], meaning_of(match["eye"], EYE_WORDS) or "") if match else EyeInName()


def read_ids(sheet: Sheet) -> pd.Series:
    ids = without_placeholders(sheet.cells["patient"])
    rounded = ids.str.fullmatch(r"\d[.,]\d+E\+\d+")
    sheet.refuse(rounded, "has a patient id that a spreadsheet rounded: export the table again, with ids as text")
    return ids


def ids_decide_splits(sheet: Sheet) -> bool:
    """Under other titles version 0.2.0 hashed each file's name. We still do, so that its splits stay as they were."""
    return plain(sheet.titles.get("patient", "")) in _HASHED_TITLES


def split_key(keys: Iterable[str]) -> str:
    """What is hashed for a patient's split, of the keys of their rows.

    Where all of them hash to one split, so does this. It is the same in any order, and after higher numbers are added.
    """
    return min(keys, key=lambda key: (len(key), key))


def find_doubt(rows: pd.DataFrame) -> Doubt | None:
    """From `path`, `id` as the table gives it, `patient` as it was made out, `eye`, and the extra columns."""
    has_id = rows["id"] != ""
    if has_id.all():
        return None
    if has_id.any():
        return Doubt(f"gives patients on only some rows, and none for {some_of(rows['path'][~has_id])}")
    return next(_signs_of_sharing(rows), None)


def _signs_of_sharing(rows: pd.DataFrame) -> Iterator[Doubt]:
    for column in rows.columns[rows.columns.str.startswith(EXTRA)]:
        title = column.removeprefix(EXTRA)
        cells = without_placeholders(rows[column].fillna(""))
        sizes = _group_sizes(cells, rows["patient"])
        an_id_repeats = _LIKE_AN_ID.fullmatch(plain(title)) and sizes.between(2, _MOST_OF_ONE_PATIENT).mean() > 0.1
        if an_id_repeats or _holds_for_most(sizes.isin((2, 4)), cells, 0.8):
            yield Doubt(f"has no patient column, but rows share their {title!r}", title=title)
    for pattern in _PARTS_OF_A_PATH:
        parts = rows["path"].str.extract(pattern, expand=False).fillna("")
        parts = parts.where(parts.str.contains(r"\d"), "")
        shared = _group_sizes(parts, rows["patient"]).between(2, _MOST_OF_ONE_PATIENT)
        if _holds_for_most(shared, parts, 0.5):
            examples = rows["path"][parts == parts[shared].iloc[0]].str.extract("([^/]*/?[^/]+)$", expand=False)
            yield Doubt(f"has no patient column, but paths are alike, such as {some_of(examples)}", pattern=pattern)
    unnamed = [not eye_in_name(path).eye for path in rows["path"]]
    if {"left", "right"} <= set(rows["eye"][unnamed]):
        yield Doubt("has left and right eyes, but no patient column to pair them")


def _group_sizes(values: pd.Series, patients: pd.Series) -> pd.Series:
    """For each row, how many patients have its value. 0 where that is empty."""
    return patients.groupby(values).transform("nunique").where(values != "", 0)


def _holds_for_most(chosen: pd.Series, values: pd.Series, share: float) -> bool:
    return bool(chosen.mean() > share and values[chosen].nunique() >= _FEWEST_GROUPS)
