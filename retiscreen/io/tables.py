"""The tables and records that Retiscreen itself writes. Each appears whole or not at all."""

import io
import json
from pathlib import Path
from typing import TypeVar

import pandas as pd

from retiscreen.io.atomic import replacing

Cells = TypeVar("Cells", pd.DataFrame, pd.Series)
_FORMULA = r"([=+\-@\t\r])"


def write_json(record: object, path: Path) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(record, indent=1, allow_nan=False) + "\n")


def table_bytes(table: pd.DataFrame) -> bytes:
    # The csv module quotes a cell for the characters of its line ending alone, and a file's name can hold either.
    text = table.to_csv(index=False, lineterminator="\r\n")
    parts = text.split('"')
    parts[::2] = [unquoted.replace("\r\n", "\n") for unquoted in parts[::2]]
    return '"'.join(parts).encode(errors="surrogateescape")


def parse_table(data: bytes) -> pd.DataFrame:
    """Every cell as text, so that patient 007 and a file called NA survive."""
    return pd.read_csv(io.BytesIO(data), dtype=str, na_filter=False, encoding_errors="surrogateescape")


def write_table(table: pd.DataFrame, path: Path) -> None:
    """For the next stage to read back with `read_table`."""
    with replacing(path) as scratch:
        scratch.write_bytes(table_bytes(table))


def read_table(path: Path) -> pd.DataFrame:
    return parse_table(path.read_bytes())


def as_sheet(cells: Cells) -> Cells:
    """For people: text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return cells.replace(f"^{_FORMULA}", r"'\1", regex=True)


def from_sheet(cells: Cells) -> Cells:
    """Without the apostrophes of `as_sheet`."""
    return cells.replace(f"^'{_FORMULA}", r"\1", regex=True)


def sheet_bytes(table: pd.DataFrame) -> bytes:
    return table_bytes(as_sheet(table))


def write_sheet(table: pd.DataFrame, path: Path) -> None:
    write_table(as_sheet(table), path)
