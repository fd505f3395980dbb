"""Labelled crops: an index with a row for every input, and the shards that it points into."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import pandas as pd

from retiscreen.data.copies import exclude_copies
from retiscreen.data.grades import is_labelled, read_images
from retiscreen.data.shards import CROP_COLUMNS, read_crop, update_shards
from retiscreen.fundus.crop import Crop
from retiscreen.io.files import Files
from retiscreen.io.tables import write_table


@dataclass(frozen=True)
class CropSet:
    """A row's `status` is `ok`, `ungradable` (cropped, but shows no retina), `unreadable` or `excluded`.

    An excluded row has a crop too, if its `shard` is not empty.
    """

    folder: Path
    rows: pd.DataFrame

    @classmethod
    def make(cls, folder: Path, images: pd.DataFrame, files: Files, size: int, code_version: str) -> Self:
        rows = update_shards(folder, images, files, size, code_version)
        unlabelled = ~is_labelled(rows)
        rows.loc[unlabelled, ["status", "reason"]] = ["excluded", "the table gives no grade"]
        rows.loc[unlabelled & ~rows["gradable"].fillna(True), "reason"] = "the table marks it as ungradable"
        rows = exclude_copies(rows, partial(read_crop, folder))
        write_table(rows, folder / "index.csv")
        return cls(folder, rows)

    @classmethod
    def open(cls, folder: Path) -> Self:
        """An index of version 0.2.0 has no `source_hash` or `perceptual_hash`, which are then empty."""
        rows = read_images(folder / "index.csv")
        absent = [column for column in CROP_COLUMNS if column not in rows]
        return cls(folder, rows.assign(**dict.fromkeys(absent, "")))

    def at_size(self, size: int, files: Files, folder: Path) -> Self:
        """The same rows, cropped again from the photographs."""
        labels = self.rows.drop(columns=CROP_COLUMNS)
        return type(self)(folder, update_shards(folder, labels, files, size, "").set_axis(self.rows.index))

    def of(self, *splits: str) -> Self:
        return self.where(self.rows["split"].isin(splits))

    def usable(self) -> Self:
        return self.where(self.rows["status"] == "ok")

    def where(self, chosen: pd.Series) -> Self:
        return type(self)(self.folder, self.rows[chosen])

    def crop(self, row: Any) -> Crop:
        return read_crop(self.folder, row)

    def __len__(self) -> int:
        return len(self.rows)
