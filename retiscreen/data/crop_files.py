"""Cropping photographs to loose files."""

import io
import json
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import asdict
from pathlib import Path

import pandas as pd
from PIL import Image

from retiscreen.data.cropping import crop_each
from retiscreen.data.set_aside import set_aside_files
from retiscreen.errors import Unreadable
from retiscreen.fundus.crop import Crop, crop_file
from retiscreen.fundus.geometry import Geometry
from retiscreen.io.destination import Destination
from retiscreen.io.files import Files
from retiscreen.io.inputs import CONTACT_SHEET, CROP_TABLE, Input, versions_of
from retiscreen.io.job import Job, Outcome, Task
from retiscreen.io.predictions import RELEASED_JOURNAL, has_header
from retiscreen.io.tables import from_sheet, parse_table

_SET_ASIDE = "set_aside.csv"


class CropJob(Job[Input]):
    """Writes `<stem>.jpg` for each usable input. Inputs that share a stem get a suffix."""

    table = CROP_TABLE
    columns = ["image", "status", "reason", "crop", *Geometry.columns()]
    extras = (_SET_ASIDE, CONTACT_SHEET)

    def __init__(self, inputs: list[Input], files: Files, size: int, code_version: str, workers: int | None) -> None:
        self._files = files
        self._size = size
        self._code_version = code_version
        self._workers = workers
        stems = Counter([Path(CONTACT_SHEET).stem, *(item.stem.lower() for item in inputs)])
        self._names = {i: f"{i.stem if stems[i.stem.lower()] == 1 else i.unique_stem}.jpg" for i in inputs}

    def tasks(self) -> list[Task[Input]]:
        versions = versions_of((item.location for item in self._names), self._files)
        return [
            Task(item, name, f"{self._code_version} {self._size} {item.unique_stem} {version}", [name])
            for (item, name), version in zip(self._names.items(), versions, strict=True)
        ]

    def outcomes(self, items: list[Input]) -> Iterator[Outcome]:
        crops = crop_each([item.location for item in items], self._files, self._size, self._workers)
        for item, crop in zip(items, crops, strict=True):
            yield self._outcome(item, crop)

    def extra_files(self, table: pd.DataFrame) -> dict[str, bytes]:
        if (table["status"] == "ok").all():
            return {}
        return set_aside_files(table, lambda row: crop_file(self._files.read(row.image), self._size)[0])

    def recognise(self, destination: Destination) -> list[str]:
        names = _in_released_journal(destination)
        tables = [CROP_TABLE] if has_header(destination, CROP_TABLE, ",".join(self.columns)) else []
        if tables:
            names |= set(from_sheet(parse_table(destination.read(CROP_TABLE))["crop"])) - {""}
        if has_header(destination, _SET_ASIDE, "image,status,reason"):
            tables += destination.existing(self.extras)
        return [*tables, *(name for name in destination.existing(names) if _is_crop(destination.read(name)))]

    def _outcome(self, item: Input, crop: Crop | Unreadable) -> Outcome:
        if isinstance(crop, Unreadable):
            return Outcome({"image": item.image, "status": "unreadable", "reason": str(crop)})
        if crop.refusal:
            return Outcome({"image": item.image, "status": crop.status, "reason": crop.refusal})
        name = self._names[item]
        return Outcome({"image": item.image, "status": "ok", "crop": name, **asdict(crop.geometry)}, {name: crop.jpeg})


def _in_released_journal(destination: Destination) -> set[str]:
    """The crops of a job of version 0.2.0 that may have stopped before its table."""
    if data := destination.read(RELEASED_JOURNAL):
        with closing(sqlite3.connect(":memory:")) as database, suppress(sqlite3.DatabaseError):
            database.deserialize(data)
            return {json.loads(row).get("crop") for (row,) in database.execute("SELECT row FROM done")} - {None}
    return set()


def _is_crop(data: bytes) -> bool:
    """A photograph may have been put in a crop's place. A crop is a square JPEG with no metadata."""
    with suppress(OSError), Image.open(io.BytesIO(data), formats=["JPEG"]) as image:
        return image.width == image.height and not image.getexif()
    return False
