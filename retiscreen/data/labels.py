"""Reading a label table as people save it."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from itertools import islice

import pandas as pd

from retiscreen.errors import RetiscreenError

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
REFERABLE_GRADE = 2
SPLITS = ("train", "val", "test")
COLUMNS = ["image", "grade", "patient", "eye", "split"]
EXTRA = "extra:"
"""Goes before the name of every other column, so that none can clash with ours."""

_NAMES = {
    "image": ("image", "idcode", "imagename", "imageid", "imagepath", "filename", "file"),
    "grade": ("grade", "level", "diagnosis", "retinopathygrade", "adjudicateddrgrade", "drgrade"),
    "patient": ("patient", "patientid"),
    "eye": ("eye", "laterality"),
    "split": ("split",),
}
_NOTHING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")
_WORDS = {
    "grade": {f"{grade}{tail}": str(grade) for grade in range(5) for tail in ("", ".0", ",0", ".00", ",00")},
    "eye": dict.fromkeys(("left", "l", "os"), "left") | dict.fromkeys(("right", "r", "od"), "right"),
    "split": dict(zip(SPLITS, SPLITS, strict=True))
    | {"training": "train", "valid": "val", "validation": "val", "testing": "test"},
}
_HEADER_WITHIN = 50  # rows


def read_labels(data: bytes, name: str) -> pd.DataFrame:
    """`COLUMNS` and the extra columns, all as text, indexed by row number. An empty grade means ungraded."""
    try:
        header, rows = _find_table(data, name)
    except UnicodeDecodeError:
        raise RetiscreenError(f"{name} is not UTF-8 text: save it as CSV UTF-8 or as xlsx") from None
    except (csv.Error, zipfile.BadZipFile) as error:
        raise RetiscreenError(f"{name} cannot be read as a table ({error})") from None
    width = max(map(len, [header, *rows.values()]))
    padded = [[cell.strip() for cell in row] + [""] * (width - len(row)) for row in rows.values()]
    cells = pd.DataFrame(padded, index=list(rows), columns=range(width), dtype=object)
    titles = [title.strip() for title in header]
    # Blank rows, and the header again where tables were pasted together.
    cells = cells[(cells != "").any(axis=1) & (cells.iloc[:, : len(titles)] != titles).any(axis=1)]
    if cells.empty:
        raise RetiscreenError(f"{name} has no rows below its header")
    _refuse(name, (cells.iloc[:, len(titles) :] != "").any(axis=1), "has more cells than the header")

    positions = _positions(header, name)
    too_short = pd.Series([len(rows[number]) <= positions["grade"] for number in cells.index], cells.index)
    _refuse(name, too_short, "ends before the grade column: remove it if it is a note")
    table = pd.DataFrame({column: cells[positions[column]] if column in positions else "" for column in COLUMNS})
    for position, title in enumerate(titles):
        if title and position not in positions.values():
            table[EXTRA + title] = cells[position]
    _refuse(name, table["image"] == "", "names no image")
    table["patient"] = table["patient"].mask(table["patient"].str.lower().isin(_NOTHING), "")
    for column, words in _WORDS.items():
        known = table[column].str.lower().map(words | dict.fromkeys(_NOTHING, ""))
        if known.isna().any():
            allowed = ", ".join(dict.fromkeys(words.values()))
            value = table[column][known.isna()].iloc[0]
            _refuse(name, known.isna(), f"has {column} {value!r}, which is not one of {allowed}")
        table[column] = known
    return table


def _find_table(data: bytes, name: str) -> tuple[list[str], dict[int, list[str]]]:
    """The first row that names an image and a grade column, and the rows below it."""
    for reading in _readings(data):
        rows = enumerate(reading, 1)
        try:
            header = next(row for _, row in islice(rows, _HEADER_WITHIN) if _is_header(row))
        except (StopIteration, csv.Error):
            continue
        return header, dict(rows)
    raise RetiscreenError(f"{name} has no header row with an `image` and a `grade` column")


def _is_header(row: list[str]) -> bool:
    titles = set(map(_plain, row))
    return all(titles.intersection(_NAMES[column]) for column in ("image", "grade"))


def _readings(data: bytes) -> Iterator[Iterator[list[str]]]:
    """Each sheet of a workbook, or the text under each separator."""
    if data.startswith(b"PK"):
        for sheet in pd.read_excel(io.BytesIO(data), sheet_name=None, header=None, dtype=str, na_filter=False).values():
            yield iter(sheet.to_numpy().tolist())
    else:
        text = data.decode("utf-8-sig")
        for separator in ",;\t|":
            yield csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)


def _plain(title: str) -> str:
    return re.sub(r"[\W_]", "", title.lower())


def _positions(header: list[str], name: str) -> dict[str, int]:
    plain = [_plain(title) for title in header]
    positions = {}
    for column, aliases in _NAMES.items():
        matches = [i for i, title in enumerate(plain) if title == column]
        matches = matches or [i for i, title in enumerate(plain) if title in aliases]
        if len(matches) > 1:
            both = " and ".join(repr(header[i]) for i in matches)
            raise RetiscreenError(f"{name}: {both} could each be the {column} column, so call just one `{column}`")
        if matches:
            positions[column] = matches[0]
    return positions


def _refuse(name: str, faulty: pd.Series, fault: str) -> None:
    if faulty.any():
        raise RetiscreenError(f"{name}: row {faulty.idxmax()} {fault}")
