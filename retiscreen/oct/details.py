"""The volume table: what is known of each volume beside its file."""

import unicodedata
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from retiscreen.io.files import Files
from retiscreen.io.patients import PATIENT_TITLES, ids_decide_splits, patient_key, read_ids
from retiscreen.io.sheets import EXTRA, Form, Sheet, read_file, read_sheets, without_placeholders
from retiscreen.io.splits import SPLIT_WORDS
from retiscreen.oct.sources import without_suffix

SPACINGS = ("between_um", "depth_um", "across_um")
VOLUME_TITLES = ("volume", "volume(id|name)")
_NUMBERS = (*SPACINGS, "fovea_bscan", "fovea_column", "bscans")
_TITLES = {column: [column.replace("_", "")] for column in ("split", "synthetic", *_NUMBERS)}
_FORM = Form({"volume": VOLUME_TITLES, "patient": PATIENT_TITLES, **_TITLES}, needed=[("volume",)])


@dataclass(frozen=True)
class Details:
    patient: str = ""
    split: str = ""
    spacing: tuple[float | None, ...] = (None, None, None)
    fovea_bscan: float | None = None
    fovea_column: float | None = None
    bscans: float | None = None
    """How many there should be."""
    synthetic: bool = False


def key_of(volume: str) -> str:
    """By which a table's cell and a file are matched. macOS keeps a name's accents apart from their letters."""
    name = unicodedata.normalize("NFC", volume).lower().replace("\\", "/")
    return without_suffix(str(PurePosixPath(name)))


def as_numbers(sheet: Sheet, column: str) -> pd.Series:
    """NaN where a cell is empty. A decimal comma will do."""
    cells = without_placeholders(sheet.cells[column])
    numbers = pd.to_numeric(cells.str.normalize("NFKC").str.replace(",", "."), errors="coerce").astype(float)
    usable = np.isfinite(numbers) & (numbers >= 0)
    sheet.refuse(~usable & (cells != ""), f"has a {column} that is not a number from 0 up")
    return numbers


def read_details(files: Files, location: str | None) -> dict[str, Details]:
    """By `key_of` the volume."""
    return read_volume_table(files, location)[0]


def read_volume_table(files: Files, location: str | None) -> tuple[dict[str, Details], pd.DataFrame]:
    """Each volume's details, and a row for each with its extra columns and `hashed_id`: its patient's id, where that
    decides the split. Both are by `key_of` the volume. A volume may have several rows, if they agree."""
    details: dict[str, Details] = {}
    others = [pd.DataFrame({"hashed_id": []}, dtype=object)]
    for sheet in read_sheets(read_file(files, location), location, _FORM) if location else ():
        keys = sheet.cells["volume"].map(key_of)
        rows = _details_of(sheet)
        agrees = [_agree(details.setdefault(key, row), row) for key, row in zip(keys, rows, strict=True)]
        sheet.refuse(~pd.Series(agrees, keys.index), "disagrees with an earlier row for its volume")
        extra = sheet.cells.filter(regex=f"^{EXTRA}")
        others.append(extra.assign(hashed_id=read_ids(sheet) if ids_decide_splits(sheet) else "").set_axis(keys))
    table = pd.concat(others)
    return details, table[~table.index.duplicated()]


def _details_of(sheet: Sheet) -> list[Details]:
    sheet.refuse(sheet.cells["fovea_column"].str.fullmatch(r"\d[.,]\d{3}"), "has a thousands separator in fovea_column")
    table = pd.DataFrame({column: as_numbers(sheet, column) for column in _NUMBERS}).assign(
        patient=read_ids(sheet),
        split=sheet.in_words("split", SPLIT_WORDS),
        synthetic=sheet.cells["synthetic"].str.lower() == "yes",
    )
    details = []
    for row in table.astype(object).where(table.notna(), None).to_dict("records"):
        spacing = tuple(map(row.pop, SPACINGS))
        details.append(Details(spacing=spacing, **{str(name): value for name, value in row.items()}))
    return details


def _agree(one: Details, other: Details) -> bool:
    return replace(one, patient=patient_key(one.patient)) == replace(other, patient=patient_key(other.patient))
