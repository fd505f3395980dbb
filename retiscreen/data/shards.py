"""Crops in a few large files. A shard is JPEGs end to end, beside a table of where each one lies.

A shard counts only once its table exists, and never changes, so a killed job loses one shard's work at most.
"""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from retiscreen.data.cropping import crop_each
from retiscreen.errors import RetiscreenError, Unreadable
from retiscreen.fundus.crop import Crop
from retiscreen.fundus.geometry import Geometry
from retiscreen.io.atomic import replacing
from retiscreen.io.blobs import LocalFile
from retiscreen.io.files import Files
from retiscreen.io.hashes import short_hash
from retiscreen.io.tables import read_table, write_table
from retiscreen.parallel import batched
from retiscreen.progress import log

CROPS_PER_SHARD = 2048
_HASHES = ["crop_hash", "source_hash", "perceptual_hash"]
CROP_COLUMNS = ["status", "reason", "shard", "offset", "length", *_HASHES, *Geometry.columns()]
_COLUMNS = ["key", *CROP_COLUMNS]


def read_crop(folder: Path, row: Any) -> Crop:
    """The crop for a row of the index."""
    jpeg = LocalFile(f"{folder}/{row.shard}.bin").read(int(row.offset), int(row.length))
    if short_hash(jpeg) != row.crop_hash:
        raise RetiscreenError(f"shard {row.shard} in {folder} is damaged: delete it and run again")
    refusal = row.reason if row.status == "ungradable" else ""
    return Crop(jpeg, Geometry.from_row(row), refusal, row.source_hash, row.perceptual_hash)


def update_shards(folder: Path, images: pd.DataFrame, files: Files, size: int, code_version: str) -> pd.DataFrame:
    """Crop the images that the shards lack, drop the crops no longer wanted, and return the images with their places.

    `code_version` names the code that crops. Crops made by other code, or at another size, are not used.
    """
    folder.mkdir(parents=True, exist_ok=True)
    prefix = short_hash(f"{code_version} {size}".encode())[:8]
    names = (location.rpartition("/")[2].rpartition(":")[2] for location in images["location"])
    keys = [f"{name}:{digest}" for name, digest in zip(names, images["digest"], strict=True)]
    wanted = dict(zip(keys, images["location"], strict=True))

    tables: list[pd.DataFrame] = []
    for table in _whole_shards(folder, prefix):
        live = table[[key in wanted for key in table["key"]]]
        for key in live["key"]:
            del wanted[key]
        if len(live) == len(table):
            tables.append(table)
        elif len(live):
            kept = ((row.key, read_crop(folder, row)) for row in live.itertuples())
            tables.append(_write_shard(folder, prefix, kept))

    log.info("Cropping %s images; %s are cropped already", f"{len(wanted):,}", f"{sum(map(len, tables)):,}")
    # No shard records a failure, so it is tried again next time: the fault may have been the disk's.
    failures: list[dict[str, str]] = []
    results = zip(wanted, crop_each(wanted.values(), files, size), strict=True)
    for batch in batched(_readable(results, failures), CROPS_PER_SHARD):
        tables.append(_write_shard(folder, prefix, batch))

    _delete_shards(folder, but={table["shard"].iloc[0] for table in tables})
    places = pd.concat([*tables, pd.DataFrame(failures, columns=_COLUMNS)]).fillna("")
    return images.assign(key=keys).merge(places, on="key", how="left", validate="many_to_one").drop(columns="key")


def _whole_shards(folder: Path, prefix: str) -> Iterator[pd.DataFrame]:
    """The tables of the shards that have every column and every byte."""
    for path in sorted(folder.glob(f"{prefix}-*.csv")):
        table = read_table(path)
        shard = path.with_suffix(".bin")
        if list(table) == _COLUMNS and shard.exists() and shard.stat().st_size == table["length"].astype(int).sum():
            yield table


def _delete_shards(folder: Path, but: set[str]) -> None:
    """Only files with a shard's name, so that nothing else in the folder is touched."""
    name = f"{'[0-9a-f]' * 8}-{'[0-9a-f]' * 20}"
    for pattern in (f"{name}.csv", f"{name}.bin", f".{name}.*.partial"):
        for path in list(folder.glob(pattern)):
            if path.stem not in but:
                path.unlink()


def _readable(
    results: Iterable[tuple[str, Crop | Unreadable]], failures: list[dict[str, str]]
) -> Iterator[tuple[str, Crop]]:
    for key, result in results:
        if isinstance(result, Crop):
            yield key, result
        else:
            failures.append({"key": key, "status": "unreadable", "reason": str(result)})


def _write_shard(folder: Path, prefix: str, crops: Iterable[tuple[str, Crop]]) -> pd.DataFrame:
    rows = []
    jpegs = []
    offset = 0
    for key, crop in crops:
        rows.append({"key": key, "offset": offset, **_columns_of(crop)})
        jpegs.append(crop.jpeg)
        offset += len(crop.jpeg)
    content = " ".join(f"{str(row['key']).rpartition(':')[0]} {row['crop_hash']}" for row in rows)
    name = f"{prefix}-{short_hash(content.encode(errors='surrogateescape'))}"
    with replacing(folder / f"{name}.bin") as scratch, scratch.open("wb") as file:
        file.writelines(jpegs)
    table = pd.DataFrame(rows).assign(shard=name)[_COLUMNS].astype(str)
    write_table(table, folder / f"{name}.csv")
    return table


def _columns_of(crop: Crop) -> dict[str, object]:
    return {
        "status": crop.status,
        "reason": crop.refusal,
        "length": len(crop.jpeg),
        "crop_hash": short_hash(crop.jpeg),
        "source_hash": crop.source_hash,
        "perceptual_hash": crop.perceptual_hash,
        **asdict(crop.geometry),
    }
