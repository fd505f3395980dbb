"""Publishing a folder of predictions as a set that never changes: VERSION/SET/, with manifest.json last."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pandas as pd

from components.storage.destination import Destination
from components.storage.s3 import CONNECTIONS, WriteConflict
from retiscreen.io.predictions import PICTURE_COLUMNS, TABLE
from retiscreen.io.tables import parse_table, read_table, table_bytes
from retiscreen.parallel import in_order
from retiscreen.progress import track

MANIFEST = "manifest.json"


def publish_set(destination: Destination, version: str, folder: Path) -> pd.DataFrame:
    """Copy a folder's table and the files that it names. Returns the table with its paths from the destination's top.

    The set is named after its content, so a second try sends only what the first did not.
    """
    table = read_table(folder / TABLE)
    names = sorted({TABLE, *table.filter(PICTURE_COLUMNS).to_numpy().ravel()} - {""})
    files = dict(zip(names, in_order(_describe, (folder / name for name in names)), strict=True))
    manifest = json.dumps({"format": 1, "version": version, "files": files}, indent=1).encode()
    place = f"{version}/{hashlib.sha256(manifest).hexdigest()[:12]}"
    there = destination.sizes(place)
    missing = [name for name in names if there.get(name) != files[name]["size"]]
    sent = in_order(lambda name: destination.put(f"{place}/{name}", (folder / name).read_bytes()), missing, CONNECTIONS)
    for _ in track(sent, len(missing), f"Copying to {destination.url}"):
        pass
    destination.put(f"{place}/{MANIFEST}", manifest)
    return _below(place, table)


def export_set(
    destination: Destination, version: str, folder: Path, is_wanted: Callable[[str], bool] = lambda _: True
) -> bool:
    """Publish a set as the version's latest, and show it if the version is still wanted by then."""
    table = publish_set(destination, version, folder)
    paths = {name: table[name].str.removeprefix(f"{version}/") for name in table.filter(PICTURE_COLUMNS)}
    destination.put(f"{version}/{TABLE}", table_bytes(table.assign(**paths)))
    return show(destination, version, is_wanted)


def show(destination: Destination, version: str, is_wanted: Callable[[str], bool]) -> bool:
    """Point the table at the destination's top to the version's latest set, in one write. Returns whether it could."""
    if (latest := destination.get(f"{version}/{TABLE}").data) is None:
        return False
    while True:
        # In this order, a slow export cannot write over that of the champion after it.
        shown = destination.get(TABLE)
        if not is_wanted(version):
            return False
        with suppress(WriteConflict):
            destination.put(TABLE, table_bytes(_below(version, parse_table(latest))), instead_of=shown)
            return True


def _below(place: str, table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(
        **{
            str(name): paths.mask(paths != "", f"{place}/" + paths)
            for name, paths in table.filter(PICTURE_COLUMNS).items()
        }
    )


def _describe(path: Path) -> dict[str, int | str]:
    data = path.read_bytes()
    return {"size": len(data), "sha256": hashlib.sha256(data).hexdigest()}
