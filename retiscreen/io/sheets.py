"""Reading a table as people save it."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

import pandas as pd

from retiscreen.errors import RetiscreenError

EXTRA = "extra:"
"""Goes before the name of every other column, so that none can clash with ours."""
NOTHING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")
_HEADER_WITHIN = 50  # rows

Names = Mapping[str, Sequence[str]]
"""Each column with the titles that it may have, in lower case and without punctuation."""


def read_sheet(data: bytes, name: str, names: Names, needed: Sequence[str]) -> pd.DataFrame:
    """The named columns and the extra ones, all as text, indexed by row number. The first needed one is never empty."""
    try:
        header, rows = _find_table(data, name, {column: names[column] for column in needed})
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
    refuse(name, (cells.iloc[:, len(titles) :] != "").any(axis=1), "has more cells than the header")

    positions = _positions(header, name, names)
    too_short = pd.Series([len(rows[number]) <= positions[needed[-1]] for number in cells.index], cells.index)
    refuse(name, too_short, f"ends before the {needed[-1]} column: remove it if it is a note")
    table = pd.DataFrame({column: cells[positions[column]] if column in positions else "" for column in names})
    for position, title in enumerate(titles):
        if title and position not in positions.values():
            table[EXTRA + title] = cells[position]
    refuse(name, table[needed[0]] == "", f"names no {needed[0]}")
    return table


def without_placeholders(cells: pd.Series) -> pd.Series:
    """A cell that only says that it is empty becomes so."""
    return cells.mask(cells.str.lower().isin(NOTHING), "")


def in_words(cells: pd.Series, words: Mapping[str, str], name: str) -> pd.Series:
    """A column with each cell as the word that it stands for."""
    known = cells.str.lower().map({**words, **dict.fromkeys(NOTHING, "")})
    if (unknown := known.isna()).any():
        allowed = ", ".join(dict.fromkeys(words.values()))
        refuse(name, unknown, f"has {cells.name} {cells[unknown].iloc[0]!r}, which is not one of {allowed}")
    return known


def refuse(name: str, faulty: pd.Series, fault: str) -> None:
    if faulty.any():
        raise RetiscreenError(f"{name}: row {faulty.idxmax()} {fault}")


def _find_table(data: bytes, name: str, needed: Names) -> tuple[list[str], dict[int, list[str]]]:
    """The first row that names the needed columns, and the rows below it."""
    for reading in _readings(data):
        rows = enumerate(reading, 1)
        try:
            header = next(row for _, row in islice(rows, _HEADER_WITHIN) if _is_header(row, needed))
        except (StopIteration, csv.Error):
            continue
        return header, dict(rows)
    raise RetiscreenError(f"{name} has no header row that names {' and '.join(f'`{column}`' for column in needed)}")


def _is_header(row: list[str], needed: Names) -> bool:
    titles = set(map(_plain, row))
    return all(map(titles.intersection, needed.values()))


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


def _positions(header: list[str], name: str, names: Names) -> dict[str, int]:
    plain = [_plain(title) for title in header]
    positions = {}
    for column, aliases in names.items():
        matches = [i for i, title in enumerate(plain) if title == _plain(column)]
        matches = matches or [i for i, title in enumerate(plain) if title in aliases]
        if len(matches) > 1:
            both = " and ".join(repr(header[i]) for i in matches)
            raise RetiscreenError(f"{name}: {both} could each be the {column} column, so call just one `{column}`")
        if matches:
            positions[column] = matches[0]
    return positions
