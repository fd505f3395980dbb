"""The cells of a text file or a workbook, as rows of text. Which of them are a table is for `sheets` to say."""

import csv
import io
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import PurePosixPath
from typing import NamedTuple

from bs4 import UnicodeDammit
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from retiscreen.errors import RetiscreenError, some_of
from retiscreen.io.archives import DAMAGE
from retiscreen.io.files import MAX_FILE_BYTES

OPEN_WORKBOOK = "~$"
"""Begins the name of the file that Excel keeps beside a workbook while it is open."""
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods")
_ZIP = b"PK\x03\x04"
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_ODS = "mimetype"  # a member of every such file
_XLSX = "[Content_Types].xml"

Rows = Iterator[list[str]]


class Grid(NamedTuple):
    """A text file, or a visible sheet of a workbook."""

    name: str
    """For messages."""
    readings: list[Callable[[], Rows]]
    """The ways to take it: text has one for each separator."""


def is_table(name: str) -> bool:
    """By its name. A zip made on a Mac has a hidden twin of each file."""
    return name.lower().endswith(_TABLE_SUFFIXES) and not PurePosixPath(name).name.startswith((OPEN_WORKBOOK, "."))


def read_grids(data: bytes, name: str) -> list[Grid]:
    try:
        if data.startswith(_ZIP):
            return _unzipped(data, name)
        if data.startswith(_OLD_EXCEL):
            return _workbook(data, name, has_merges=True)
    except (*DAMAGE, CalamineError, RuntimeError) as error:  # zipfile reports a password as a RuntimeError
        raise RetiscreenError(f"{name} cannot be read as a table ({error})") from None
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    separated = [partial(_separated, text, separator) for separator in ",;\t|"]
    return [Grid(name, [*separated, partial(_spaced, text)])]


def _separated(text: str, separator: str) -> Rows:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)


def _spaced(text: str) -> Rows:
    """Two columns, of which the first may hold spaces."""
    return (line.rsplit(maxsplit=1) for line in text.splitlines())


def _unzipped(data: bytes, name: str) -> list[Grid]:
    archive = zipfile.ZipFile(io.BytesIO(data))
    members = archive.namelist()
    if sum(info.file_size for info in archive.infolist()) > MAX_FILE_BYTES:
        raise RetiscreenError(f"{name} holds over {MAX_FILE_BYTES // 2**30} GiB: unpack it, and name the table")
    if _XLSX in members or _ODS in members:
        return _workbook(data, name, has_merges=_XLSX in members)
    tables = list(filter(is_table, members))
    if len(tables) != 1:
        raise RetiscreenError(f"{name} must hold exactly one table (found {some_of(tables) or 'none'}): unpack it")
    return read_grids(archive.read(tables[0]), name)


def _workbook(data: bytes, name: str, has_merges: bool) -> list[Grid]:
    """`has_merges` is whether calamine can tell this format's merged cells."""
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    grids = []
    for sheet in book.sheets_metadata:
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible:
            rows = _cells(book.get_sheet_by_name(sheet.name, load_merged_cells=has_merges), has_merges)
            label = f"{name}, sheet {sheet.name!r}" if len(book.sheet_names) > 1 else name
            grids.append(Grid(label, [rows.__iter__]))
    return grids


def _cells(sheet: CalamineSheet, has_merges: bool) -> list[list[str]]:
    """A cell that is merged over several rows holds for each of them. An error such as #N/A is empty."""
    rows = [list(map(_as_text, row)) for row in sheet.to_python(skip_empty_area=False)]
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if has_merges else ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _as_text(value: object) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
