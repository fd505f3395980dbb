"""The account of images that cannot be used: a table, and a contact sheet to check it by eye."""

import io
import math
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from PIL import Image, ImageDraw

from retiscreen.errors import RetiscreenError
from retiscreen.fundus.crop import Crop
from retiscreen.io.atomic import replacing
from retiscreen.io.tables import as_sheet, table_bytes
from retiscreen.progress import log

TABLE = "set_aside.csv"
CONTACT_SHEET = "set_aside.jpg"
_TILE = 200  # pixels
_CAPTION = 56  # pixels
_TILES_ACROSS = 8
_MOST_TILES = 240


def set_aside_files(rows: pd.DataFrame, crop_of: Callable[[Any], Crop]) -> dict[str, bytes]:
    """By name: the table, and the contact sheet if any row is not `ok`."""
    aside = rows[rows["status"] != "ok"]
    listed = aside.filter(["image", "split", "grade", "status", "reason"])
    files = {TABLE: table_bytes(as_sheet(listed))}
    if len(aside):
        files[CONTACT_SHEET] = _contact_sheet(aside, crop_of)
    return files


def write_set_aside(rows: pd.DataFrame, crop_of: Callable[[Any], Crop], folder: Path) -> None:
    (folder / CONTACT_SHEET).unlink(missing_ok=True)
    for name, data in set_aside_files(rows, crop_of).items():
        with replacing(folder / name) as scratch:
            scratch.write_bytes(data)
    count = (rows["status"] != "ok").sum()
    if count:
        log.warning("%s of %s images set aside: see %s", f"{count:,}", f"{len(rows):,}", folder / TABLE)


def check_set_aside(rows: pd.DataFrame, limit: float, folder: Path) -> None:
    faulty = rows[rows["status"].isin(("ungradable", "unreadable"))]
    if len(faulty) > limit * len(rows):
        raise RetiscreenError(
            f"{len(faulty):,} of {len(rows):,} images cannot be used, most often as {faulty['reason'].mode()[0]!r}; "
            f"preprocess.max_set_aside allows {limit:.0%}. See {folder / TABLE}"
        )


def _contact_sheet(aside: pd.DataFrame, crop_of: Callable[[Any], Crop]) -> bytes:
    """Ungradable images come first, since only they have a picture to show."""
    shown = aside.sort_values("status", key=lambda status: status != "ungradable", kind="stable").head(_MOST_TILES)
    across = min(_TILES_ACROSS, len(shown))
    down = math.ceil(len(shown) / across)
    sheet = Image.new("RGB", (across * _TILE, down * (_TILE + _CAPTION)), "#333")
    for index, row in enumerate(shown.itertuples()):
        x = index % across * _TILE
        y = index // across * (_TILE + _CAPTION)
        if row.status == "ungradable":
            picture = Image.open(io.BytesIO(crop_of(row).jpeg))
            sheet.paste(picture.resize((_TILE - 4, _TILE - 4)), (x + 2, y + 2))
        caption = "\n".join([str(row.image)[-34:], *textwrap.wrap(str(row.reason), 36, max_lines=3)])
        ImageDraw.Draw(sheet).text((x + 4, y + _TILE), caption, fill="white", spacing=2)
    file = io.BytesIO()
    sheet.save(file, "JPEG")
    return file.getvalue()
