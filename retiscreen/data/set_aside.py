"""The account of images that cannot be used: a table, and a contact sheet to check it by eye."""

import io
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from PIL import Image, ImageDraw

from retiscreen.errors import RetiscreenError
from retiscreen.fundus.crop import Crop
from retiscreen.io.tables import write_sheet
from retiscreen.progress import log

_TILE, _CAPTION, _ACROSS, _MOST = 200, 56, 8, 240


def write_set_aside(rows: pd.DataFrame, crop_of: Callable[[Any], Crop], folder: Path) -> None:
    aside = rows[rows["status"] != "ok"]
    write_sheet(aside.filter(["image", "split", "grade", "status", "reason"]), folder / "set_aside.csv")
    if aside.empty:
        (folder / "set_aside.jpg").unlink(missing_ok=True)
        return
    log.warning("%s of %s images set aside: see %s", f"{len(aside):,}", f"{len(rows):,}", folder / "set_aside.csv")
    shown = aside.sort_values("status", key=lambda status: status != "ungradable", kind="stable").head(_MOST)
    sheet = Image.new("RGB", (_TILE * min(_ACROSS, len(shown)), (_TILE + _CAPTION) * -(-len(shown) // _ACROSS)), "#333")
    for index, row in enumerate(shown.itertuples()):
        x, y = index % _ACROSS * _TILE, index // _ACROSS * (_TILE + _CAPTION)
        if row.status == "ungradable":
            sheet.paste(Image.open(io.BytesIO(crop_of(row).jpeg)).resize((_TILE - 4, _TILE - 4)), (x + 2, y + 2))
        caption = "\n".join([str(row.image)[-34:], *textwrap.wrap(str(row.reason), 36, max_lines=3)])
        ImageDraw.Draw(sheet).text((x + 4, y + _TILE), caption, fill="white", spacing=2)
    sheet.save(folder / "set_aside.jpg")


def check_set_aside(rows: pd.DataFrame, limit: float, folder: Path) -> None:
    faulty = rows[rows["status"].isin(("ungradable", "unreadable"))]
    if len(faulty) > limit * len(rows):
        raise RetiscreenError(
            f"{len(faulty):,} of {len(rows):,} images cannot be used, most often as {faulty['reason'].mode()[0]!r}; "
            f"preprocess.max_set_aside allows {limit:.0%}. See {folder / 'set_aside.csv'}"
        )
