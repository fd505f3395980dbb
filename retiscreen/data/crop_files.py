"""Cropping photographs to loose files."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from retiscreen.data.cropping import crop_each
from retiscreen.data.set_aside import write_set_aside
from retiscreen.errors import Unreadable
from retiscreen.fundus.crop import Crop, crop_file
from retiscreen.fundus.geometry import Geometry
from retiscreen.io.files import Files
from retiscreen.io.inputs import Input, versions_of
from retiscreen.io.journal import Journal, Row
from retiscreen.io.tables import write_sheet


def crop_files(
    inputs: list[Input], files: Files, out: Path, size: int, code_version: str, workers: int | None
) -> pd.DataFrame:
    """Write `<stem>.jpg` for each usable input, and crops.csv. Inputs that share a stem get a suffix."""
    stems = Counter(["set_aside", *(item.stem.lower() for item in inputs)])
    names = {item: f"{item.stem if stems[item.stem.lower()] == 1 else item.unique_stem}.jpg" for item in inputs}
    stamps = {
        item: f"{code_version} {size} {item.unique_stem} {version}"
        for item, version in zip(inputs, versions_of(inputs, files), strict=True)
    }

    def cut(row: Any) -> Crop:
        return crop_file(files.read(row.image), size)[0]

    def write(item: Input, crop: Crop | Unreadable) -> Row:
        path = out / names[item]
        path.unlink(missing_ok=True)
        if isinstance(crop, Unreadable):
            return {"image": item.image, "status": "unreadable", "reason": str(crop)}
        if crop.refusal:
            return {"image": item.image, "status": crop.status, "reason": crop.refusal}
        path.write_bytes(crop.jpeg)
        return {"image": item.image, "status": crop.status, "crop": path.name, **asdict(crop.geometry)}

    with Journal.open(out) as journal:
        keys = {item: ascii(name) for item, name in names.items()}
        todo = [item for item in inputs if not (journal.get(keys[item], stamps[item]) and (out / names[item]).exists())]
        for item, crop in zip(todo, crop_each([item.location for item in todo], files, size, workers), strict=True):
            journal.put(keys[item], stamps[item], write(item, crop))
        rows = [journal.get(keys[item]) for item in inputs]
        table = pd.DataFrame(rows, columns=["image", "status", "reason", "crop", *Geometry.columns()], dtype=object)
        write_sheet(table, out / "crops.csv")
        if (table["status"] != "ok").any() or (out / "set_aside.csv").exists():
            write_set_aside(table, cut, out)
    return table
