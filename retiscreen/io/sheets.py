"""Reading a table as people save it: finding its header, its columns and what its words mean."""

import csv
import re
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

import pandas as pd

from retiscreen.errors import RetiscreenError, Unreadable
from retiscreen.io.files import Files
from retiscreen.io.grids import Grid, read_grids
from retiscreen.progress import log

EXTRA = "extra:"
"""Goes before the name of every other column, so that none can clash with ours."""
_NOTHING = ("", "na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "-", "\N{EN DASH}", "\N{EM DASH}")
_HEADER_WITHIN = 50  # rows
_MOST_TITLES_SHOWN = 40

Words = Mapping[str, str]
"""Each meaning, with a pattern for the cells that have it, as `word_of` gives them."""


@dataclass(frozen=True)
class Form:
    """What a kind of table looks like."""

    titles: Mapping[str, Sequence[str]]
    """Each column, with patterns for its `plain` title, the surest first."""
    needed: Sequence[Sequence[str]]
    """The header has a column of each group. The first group says what a row is about."""
    chosen: Mapping[str, str] = field(default_factory=dict)
    """The titles that the user gave for columns. An empty one means that there is no such column."""
    bare: Sequence[str] = ()
    """The columns of a list that has no header, and a digit at the end of each line."""
    remedy: str = "title it `{column}`"


@dataclass(frozen=True)
class Sheet:
    name: str
    cells: pd.DataFrame
    """Every column of the form and the extra ones, as text, indexed by row number."""
    titles: Mapping[str, str]
    """Of the form's columns that are there, as written."""

    def refuse(self, faulty: pd.Series, fault: str) -> None:
        if faulty.any():
            raise RetiscreenError(f"{self.name}: row {faulty.idxmax()} {fault}")

    def in_words(self, column: str, words: Words, remedy: str = "") -> pd.Series:
        """What each cell of a column means. An unknown word stops the job."""
        meanings = meanings_of(self.cells[column], words)
        unknown = meanings.isna()
        if unknown.any():
            cell = self.cells[column][unknown].iloc[0]
            self.refuse(unknown, f"has {column} {cell!r}, which is not one of {', '.join(words)}{remedy}")
        return meanings


def read_file(files: Files, location: str) -> bytes:
    """A table's file. Unlike a photograph's, no job can go on without it."""
    try:
        return files.read(location)
    except Unreadable as error:
        raise RetiscreenError(f"{location}: {error}") from None


def read_sheets(data: bytes, name: str, form: Form) -> list[Sheet]:
    """The table in a text file, or the tables in all the visible sheets of a workbook."""
    grids = read_grids(data, name)
    try:
        found = [(grid, _find_table(grid, form)) for grid in grids]
    except csv.Error as error:
        raise RetiscreenError(f"{name} cannot be read as a table ({error}): look for a stray quotation mark") from None
    sheets = [sheet for _, sheet in found if sheet is not None]
    others = [(grid, _likeliest_header(grid, form)) for grid, sheet in found if sheet is None]
    for grid, header in others:
        if _positions(header, form).keys() & form.needed[0]:
            hide = "; or, if this sheet is not wanted, hide it" if len(grids) > 1 else ""
            raise RetiscreenError(_no_header(grid.name, header, form) + hide)
    if not sheets:
        grid, header = max(others, key=lambda other: len(other[1]), default=(Grid(name, []), []))
        raise RetiscreenError(_no_header(grid.name, header, form))
    for grid, header in others:
        if header:
            log.warning("%s has no header that is known, and is not read", grid.name)
    filled = [sheet for sheet in sheets if len(sheet.cells)]
    if not filled:
        raise RetiscreenError(f"{name} has no rows below its header")
    return filled


def plain(title: str) -> str:
    """In lower case, without spaces or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", title).lower())


def word_of(cell: str) -> str:
    """A number without a fraction of zeros, or a phrase without case or spacing. Signs of doubt, such as `?`, stay."""
    text = unicodedata.normalize("NFKC", cell).lower()
    if re.search("[a-z]", text):
        return re.sub(r"[\s_.:()\-\N{EN DASH}]", "", text)
    return re.sub(r"^0?(\d)([.,]0+)?$", r"\1", text)


def meaning_of(cell: str, words: Words) -> str | None:
    """Empty for an empty cell, and None for an unknown word."""
    word = word_of(cell)
    otherwise = "" if cell.lower() in _NOTHING else None
    return next((meaning for meaning, pattern in words.items() if re.fullmatch(pattern, word)), otherwise)


def meanings_of(cells: pd.Series, words: Words) -> pd.Series:
    return cells.map({cell: meaning_of(cell, words) for cell in cells.unique()})


def without_placeholders(cells: pd.Series) -> pd.Series:
    """A cell that only says that it is empty becomes so."""
    return cells.mask(cells.str.lower().isin(_NOTHING), "")


def _find_table(grid: Grid, form: Form) -> Sheet | None:
    """The rows below the first that names the needed columns, or else a bare list."""
    for reading in grid.readings:
        rows = enumerate(reading(), 1)
        try:
            header = next(row for _, row in islice(rows, _HEADER_WITHIN) if not _lacking(row, form))
        except (StopIteration, csv.Error):
            continue
        return _sheet(grid.name, header, dict(rows), form)
    for reading in grid.readings if form.bare and not form.chosen else ():
        with suppress(csv.Error):
            filled = {number: row for number, row in enumerate(reading(), 1) if any(row)}
            if filled and all(len(row) == len(form.bare) and row[-1].strip().isdigit() for row in filled.values()):
                return _sheet(grid.name, list(form.bare), filled, form)
    return None


def _positions(header: list[str], form: Form) -> dict[str, list[int]]:
    """For each column that is there, the places whose titles fit it best. A title serves one column."""
    patterns = {column: [re.escape(plain(title))] for column, title in form.chosen.items()}
    patterns |= {column: list(titles) for column, titles in form.titles.items() if column not in patterns}
    free = {position: plain(title) for position, title in enumerate(header) if plain(title)}
    positions = {}
    for column, titles in patterns.items():
        for pattern in titles:
            matches = [position for position, title in free.items() if re.fullmatch(pattern, title)]
            if matches:
                positions[column] = matches
                del free[matches[0]]
                break
    return positions


def _lacking(row: list[str], form: Form) -> list[str]:
    """The columns without which this row is not the header."""
    present = _positions(row, form).keys()
    groups = [*([column] for column, title in form.chosen.items() if title), *form.needed]
    return list(dict.fromkeys(group[0] for group in groups if not present & set(group)))


def _likeliest_header(grid: Grid, form: Form) -> list[str]:
    """The early row with most titles that we know, and then with most cells."""
    rows: list[list[str]] = []
    for reading in grid.readings:
        with suppress(csv.Error):
            rows += ([cell.strip() for cell in row if cell.strip()] for row in islice(reading(), _HEADER_WITHIN))
    return max(rows, key=lambda row: (len(_positions(row, form)), len(row)), default=[])


def _no_header(name: str, header: list[str], form: Form) -> str:
    if not header:
        return f"{name} has no header row: it is empty, or its table is on a hidden sheet"
    lacking = _lacking(header, form)
    wanted = " or ".join(repr(form.chosen.get(column) or column) for column in lacking)
    seen = ", ".join(repr(title[:60]) for title in header[:_MOST_TITLES_SHOWN])
    remedy = " and ".join(form.remedy.format(column=column) for column in lacking)
    return f"{name} has no header row with {wanted}. The titles seen are {seen}: {remedy}"


def _sheet(name: str, header: list[str], rows: dict[int, list[str]], form: Form) -> Sheet:
    titles = [title.strip() for title in header]
    positions = {}
    for column, matches in _positions(titles, form).items():
        if len(matches) > 1:
            both = " and ".join(repr(titles[position]) for position in matches)
            remedy = form.remedy.format(column=column)
            raise RetiscreenError(f"{name}: {both} could each be the {column} column: choose one, and {remedy}")
        positions[column] = matches[0]

    width = max(map(len, [titles, *rows.values()]))
    padded = [[cell.strip() for cell in row] + [""] * (width - len(row)) for row in rows.values()]
    grid = pd.DataFrame(padded, index=list(rows), columns=range(width), dtype=object)
    is_blank = (grid == "").all(axis=1)
    is_header_again = (grid.iloc[:, : len(titles)] == titles).all(axis=1)  # where tables were pasted together
    grid = grid[~is_blank & ~is_header_again]

    named = {column: grid[positions[column]] if column in positions else "" for column in form.titles}
    extra = {EXTRA + title: grid[at] for at, title in enumerate(titles) if title and at not in positions.values()}
    sheet = Sheet(name, pd.DataFrame(named | extra), {column: titles[at] for column, at in positions.items()})

    sheet.refuse((grid.iloc[:, len(titles) :] != "").any(axis=1), "has more cells than the header")
    last_needed = next(column for column in form.needed[-1] if column in positions)
    lengths = pd.Series([len(rows[number]) for number in grid.index], grid.index, dtype=int)
    sheet.refuse(lengths <= positions[last_needed], f"ends before the {last_needed} column: remove it if it is a note")
    sheet.refuse((sheet.cells[list(form.needed[0])] == "").all(axis=1), f"names no {form.needed[0][0]}")
    return sheet
