"""The tables and records that Retiscreen itself writes. Each appears whole or not at all."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

_FORMULA = r"^([=+\-@\t\r])"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that takes the place of `path` if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.partial")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_json(record: object, path: Path) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(record, indent=1, allow_nan=False) + "\n")


def write_table(table: pd.DataFrame, path: Path) -> None:
    """For the next stage to read back with `read_table`."""
    with replacing(path) as scratch:
        table.to_csv(scratch, index=False, lineterminator="\n", errors="surrogateescape")


def read_table(path: Path) -> pd.DataFrame:
    """Every cell as text, so that patient 007 and a file called NA survive."""
    return pd.read_csv(path, dtype=str, na_filter=False, encoding_errors="surrogateescape")


def write_sheet(table: pd.DataFrame, path: Path) -> None:
    """For people: text that a spreadsheet would run as a formula gets a leading apostrophe."""
    write_table(table.replace(_FORMULA, r"'\1", regex=True), path)
