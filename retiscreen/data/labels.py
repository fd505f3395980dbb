"""The label table: from its sheets to one row an image."""

import re
from dataclasses import replace

import pandas as pd

from retiscreen.data import layouts
from retiscreen.data.scales import check_scale, label_columns, read_grades, read_referrals
from retiscreen.data.settings import LabelSource, option
from retiscreen.errors import RetiscreenError
from retiscreen.io.files import stem_path
from retiscreen.io.patients import EYE_WORDS, eye_in_name, ids_decide_splits, read_ids
from retiscreen.io.sheets import EXTRA, Form, Sheet, meanings_of, plain, read_sheets, without_placeholders
from retiscreen.io.splits import SPLIT_WORDS

_EYES = ("left", "right")
_IMAGES = ("image", "left_image", "right_image")
_FORM = Form(
    layouts.TITLES,
    needed=[_IMAGES, ("grade", "left_grade", "right_grade", "referable")],
    bare=("image", "grade"),
    remedy="add --column {column}=TITLE (`columns: {{{column}: TITLE}}` in download.labels)",
)
_PATIENTS_FORM = Form(
    {column: layouts.TITLES[column] for column in (*_IMAGES, "patient", "eye")},
    needed=[_IMAGES, ("patient", "eye", "left_image")],
)


def read_labels(data: bytes, source: LabelSource, international: str = layouts.INTERNATIONAL_TITLE) -> pd.DataFrame:
    """A table's file as `label_rows`. Under a title that fits `international`, grades are surely on that scale."""
    chosen: dict[str, str] = {str(column): title for column, title in source.columns.items()}
    if chosen.get("referable"):
        chosen.setdefault("grade", "")
    sheets = read_sheets(data, source.path, replace(_FORM, chosen=chosen))
    sheets = [_with_one_grade(part) for sheet in sheets for part in _an_image_a_row(sheet)]
    if not sheets:
        raise RetiscreenError(f"{source.path} names no image")
    graded = [sheet for sheet in sheets if "grade" in sheet.titles]
    if not source.scale and not all(re.fullmatch(international, plain(sheet.titles["grade"])) for sheet in graded):
        check_scale(graded, source.path)
    return pd.concat([label_rows(sheet, source) for sheet in sheets], ignore_index=True).fillna("")


def read_patient_table(data: bytes, name: str) -> pd.DataFrame:
    """The `image`, `patient` and `eye` of a table that needs no grades."""
    parts = [pd.DataFrame(columns=["image", "patient", "eye"], dtype=object)]
    for sheet in (part for whole in read_sheets(data, name, _PATIENTS_FORM) for part in _an_image_a_row(whole)):
        ids = read_ids(sheet)
        if (ids != "").any():
            sheet.refuse(ids == "", "has no patient, though other rows have: fill it in")
        parts.append(pd.DataFrame({"image": sheet.cells["image"], "patient": ids, "eye": _read_eyes(sheet)}))
    return pd.concat(parts, ignore_index=True)


def label_rows(sheet: Sheet, source: LabelSource) -> pd.DataFrame:
    """`image`, `grade`, `referable`, `gradable`, `patient`, `eye`, `split` and the extra columns, as text.

    `hashed_id` is the patient's id too, where that decides the split.
    """
    if "grade" in sheet.titles:
        meanings = read_referrals(sheet, read_grades(sheet, source.scale))
    else:
        meanings = sheet.in_words("referable", layouts.SCALES["referable"])
    labels = label_columns(meanings)
    labels["gradable"] = labels["gradable"].mask(labels["gradable"] == "", _read_gradable(sheet, source))
    ids = read_ids(sheet)
    rows = pd.concat([sheet.cells["image"], labels], axis=1).assign(
        patient=ids,
        hashed_id=ids if ids_decide_splits(sheet) else "",
        eye=_read_eyes(sheet),
        split=_read_splits(sheet, source),
    )
    subgroups = {EXTRA + sheet.titles[name]: sheet.cells[name] for name in ("gradable",) if name in sheet.titles}
    return pd.concat([rows, sheet.cells.filter(regex=f"^{EXTRA}")], axis=1).assign(**subgroups)


def _read_eyes(sheet: Sheet) -> pd.Series:
    """From the column, or else from the image's name."""
    numbers = layouts.NUMBERED_EYES.get(plain(sheet.titles.get("eye", "")))
    words = {eye: f"{pattern}|{numbers[eye]}" for eye, pattern in EYE_WORDS.items()} if numbers else EYE_WORDS
    stated = sheet.in_words("eye", words)
    named = sheet.cells["image"].map(lambda image: eye_in_name(stem_path(image)).eye)
    return stated.mask(stated == "", named)


def _read_splits(sheet: Sheet, source: LabelSource) -> pd.Series | str:
    if source.split:
        return "" if source.split == "hash" else source.split
    return sheet.in_words("split", SPLIT_WORDS, f": correct it, or add {option('split', 'hash')} to ignore the column")


def _read_gradable(sheet: Sheet, source: LabelSource) -> pd.Series | str:
    """A column in words that we do not know says nothing of this, unless the user named it."""
    if "gradable" in source.columns:
        return sheet.in_words("gradable", layouts.GRADABLE_WORDS)
    title = plain(sheet.titles.get("gradable", ""))
    words = layouts.QUALITY_WORDS if re.fullmatch(layouts.QUALITY_TITLE, title) else layouts.GRADABLE_WORDS
    meanings = meanings_of(sheet.cells["gradable"], words)
    return "" if meanings.isna().any() else meanings


def _an_image_a_row(sheet: Sheet) -> list[Sheet]:
    """A sheet with both eyes' images on a row becomes a sheet for each eye."""
    if "image" in sheet.titles:
        return [sheet]
    cells = sheet.cells
    if "patient" not in sheet.titles:
        cells = cells.assign(patient="eyes " + cells["left_image"] + " " + cells["right_image"])
    parts = []
    for eye in _EYES:
        own = cells.assign(image=without_placeholders(cells[f"{eye}_image"]), eye=eye)
        parts.append(replace(sheet, cells=own[own["image"] != ""]))
    return [part for part in parts if len(part.cells)]


def _with_one_grade(sheet: Sheet) -> Sheet:
    """Where there is a grade column for each eye, a row takes its own eye's, or the only one that is filled."""
    titles = [sheet.titles[f"{eye}_grade"] for eye in _EYES if f"{eye}_grade" in sheet.titles]
    if not titles or ("grade" in sheet.titles and "image" in sheet.titles):
        return sheet
    left, right = (without_placeholders(sheet.cells[f"{eye}_grade"]) for eye in _EYES)
    eyes = _read_eyes(sheet)
    if "image" in sheet.titles and "eye" not in sheet.titles:
        # Some of DeepDRiD's files are named for the other eye.
        eyes = eyes.mask((left != "") & (right == ""), "left").mask((left == "") & (right != ""), "right")
    sheet.refuse((eyes == "") & (left != right), "has a grade for each eye, but no eye: add an `eye` column")
    cells = sheet.cells.assign(grade=left.mask(eyes == "right", right), eye=eyes)
    return Sheet(sheet.name, cells, {**sheet.titles, "grade": titles[0]})
