"""The volume table: what is known of each volume beside its file."""

from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from retiscreen.errors import RetiscreenError, Unreadable
from retiscreen.io.files import Files
from retiscreen.io.sheets import in_words, read_sheet, refuse, without_placeholders
from retiscreen.io.splits import SPLIT_WORDS
from retiscreen.oct.formats import DEVICES, STACKS

SPACINGS = ("between_um", "depth_um", "across_um")
VOLUME_TITLES = ("volume", "volumeid", "volumename")
_NUMBERS = (*SPACINGS, "fovea_bscan", "fovea_column", "bscans")
_NAMES = {"volume": VOLUME_TITLES, "patient": ("patientid",), "split": (), "synthetic": ()} | dict.fromkeys(
    _NUMBERS, ()
)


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
    """By which a table's cell and a file are matched."""
    path = PurePosixPath(volume.lower().replace("\\", "/"))
    return str(path.with_suffix("") if path.suffix in (*STACKS, *DEVICES) else path)


def table_bytes(files: Files, location: str) -> bytes:
    try:
        return files.read(location)
    except Unreadable as error:
        raise RetiscreenError(f"{location}: {error}") from None


def as_numbers(cells: pd.Series, name: str) -> pd.Series:
    """NaN where a cell is empty. A decimal comma will do."""
    numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce").replace([np.inf, -np.inf], np.nan)
    faulty = (numbers.isna() & (without_placeholders(cells) != "")) | (numbers < 0)
    refuse(name, faulty, f"has a {cells.name} that is not a number from 0 up")
    return numbers


def read_details(files: Files, location: str | None) -> dict[str, Details]:
    """By `key_of` the volume. A volume may have several rows, if they agree."""
    if location is None:
        return {}
    cells = read_sheet(table_bytes(files, location), location, _NAMES, needed=("volume",))
    refuse(location, cells["fovea_column"].str.fullmatch(r"\d[.,]\d{3}"), "has a thousands separator in fovea_column")
    table = pd.DataFrame({column: as_numbers(cells[column], location) for column in _NUMBERS}).assign(
        synthetic=cells["synthetic"] == "yes",
        key=cells["volume"].map(key_of),
        patient=without_placeholders(cells["patient"]),
        split=in_words(cells["split"], SPLIT_WORDS, location).replace("val", "test"),
    )
    table = table.drop_duplicates()
    refuse(location, table["key"].duplicated(), "disagrees with an earlier row for its volume")
    details = {}
    for row in table.astype(object).where(table.notna(), None).to_dict("records"):
        key, spacing = row.pop("key"), tuple(map(row.pop, SPACINGS))
        details[key] = Details(spacing=spacing, **{str(name): value for name, value in row.items()})
    return details
