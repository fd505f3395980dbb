"""Publishing a folder of predictions as a set that never changes: VERSION/SET/, with manifest.json last."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pandas as pd

from components.storage.published import adopt_version_table
from retiscreen.io.destination import WriteConflict
from retiscreen.io.output import Output
from retiscreen.io.predictions import PICTURE_FOLDERS, TABLE
from retiscreen.io.tables import parse_table, read_table, table_bytes
from retiscreen.parallel import in_order
from retiscreen.progress import track

MANIFEST = "manifest.json"


def publish_set(output: Output, version: str, folder: Path) -> pd.DataFrame:
    """Copy a folder's table and the files that it names. Returns the table with its paths from the place's top.

    The set is named after its content, so a second try sends only what the first did not, and replaces nothing.
    """
    destination = output.destination
    table = read_table(folder / TABLE)
    names = sorted({TABLE, *_paths(table).to_numpy().ravel()} - {""})
    files = dict(zip(names, in_order(_describe, (folder / name for name in names)), strict=True))
    manifest = json.dumps({"format": 1, "version": version, "files": files}, indent=1).encode()
    place = f"{version}/{hashlib.sha256(manifest).hexdigest()[:12]}"
    there = destination.sizes(place)
    output.refuse([f"{place}/{name}" for name in names if name in there and there[name] != files[name]["size"]])
    missing = [name for name in names if name not in there]

    def send(name: str) -> None:
        destination.put(f"{place}/{name}", (folder / name).read_bytes())

    for _ in track(in_order(send, missing, destination.connections), len(missing), "Publishing"):
        pass
    if MANIFEST not in there:
        destination.put(f"{place}/{MANIFEST}", manifest)
    return _below(place, table)


def export_set(output: Output, version: str, folder: Path, is_wanted: Callable[[str], bool] = lambda _: True) -> bool:
    """Publish a set as the version's latest, and show it if the version is still wanted by then."""
    latest = f"{version}/{TABLE}"
    adopt_version_table(output, latest)
    table = publish_set(output, version, folder)
    paths = {str(name): column.str.removeprefix(f"{version}/") for name, column in _paths(table).items()}
    output.write({latest: table_bytes(table.assign(**paths))})
    return show(output, version, is_wanted)


def show(output: Output, version: str, is_wanted: Callable[[str], bool]) -> bool:
    """Point the table at the top to the version's latest set, in one write. Returns whether it could."""
    latest = output.destination.read(f"{version}/{TABLE}")
    if not latest:
        return False
    while True:
        # In this order, a slow export cannot write over that of the champion after it.
        shown = output.destination.get(TABLE)
        if not is_wanted(version):
            return False
        with suppress(WriteConflict):
            output.replace(TABLE, table_bytes(_below(version, parse_table(latest))), instead_of=shown)
            return True


def _paths(table: pd.DataFrame) -> pd.DataFrame:
    return table.filter(list(PICTURE_FOLDERS))


def _below(place: str, table: pd.DataFrame) -> pd.DataFrame:
    moved = {str(name): column.mask(column != "", f"{place}/" + column) for name, column in _paths(table).items()}
    return table.assign(**moved)


def _describe(path: Path) -> dict[str, int | str]:
    data = path.read_bytes()
    return {"size": len(data), "sha256": hashlib.sha256(data).hexdigest()}
