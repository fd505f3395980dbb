"""From a user's label table to the files that it names."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

import pandas as pd

from retiscreen.data.labels import TABLE_SUFFIXES, read_labels
from retiscreen.errors import RetiscreenError, some_of
from retiscreen.io.files import IMAGE_SUFFIXES, Entry, Files, without_suffix


def read_source(files: Files, location: str) -> pd.DataFrame:
    """The rows of a table, or of a folder's one table, with each image's `location`: empty if it has no file."""
    tables = list(files.walk(location))
    if [entry.location for entry in tables] != [location]:
        tables = [entry for entry in tables if "/" not in entry.name and entry.name.lower().endswith(TABLE_SUFFIXES)]
        if len(tables) != 1:
            found = some_of([entry.name for entry in tables]) or "none"
            raise RetiscreenError(
                f"{location} must hold exactly one label table (found {found}): name the table itself"
            )
    path = tables[0].location
    table = read_labels(files.read(path), path)
    folder = os.path.dirname(path) or "."
    index = NameIndex(files.walk(folder)) if "://" in folder else None
    locations = []
    for image in table["image"]:
        given = image.replace("\\", "/")
        direct = os.path.normpath(os.path.join(folder, given))
        if "://" not in folder and os.path.isfile(files.local(direct)):
            locations.append(direct)
        else:
            # The folder is searched only when a name is not a plain path to a file.
            index = index or NameIndex(files.walk(folder))
            locations.append(index.find(given) or _beside(files, direct))
    return table.assign(location=locations)


def _beside(files: Files, path: str) -> str:
    """The file at a path that lacks only its extension, which may lie outside the table's folder."""
    candidates = (path + suffix for suffix in IMAGE_SUFFIXES)
    return next((candidate for candidate in candidates if os.path.isfile(files.local(candidate))), "")


class NameIndex:
    """Finds an image by the end of its path, whatever its letter case and with or without its extension."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self._by_stem: defaultdict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            if entry.name.lower().endswith(IMAGE_SUFFIXES):
                self._by_stem[_fold(without_suffix(entry.name)).rpartition("/")[2]].append(entry)

    def find(self, image: str) -> str:
        wanted = _fold(without_suffix(image)).removeprefix("./")
        matches = self._by_stem.get(wanted.rpartition("/")[2], [])
        matches = [entry for entry in matches if f"/{_fold(without_suffix(entry.name))}".endswith(f"/{wanted}")]
        if len(matches) > 1:
            exact = [entry for entry in matches if image in (entry.name, without_suffix(entry.name))]
            matches = exact or [entry for entry in matches if f"/{entry.name}".endswith(f"/{image}")] or matches
        if len(matches) > 1:
            names = some_of([entry.name for entry in matches])
            raise RetiscreenError(f"image {image!r} could be any of {names}: give its path in the table")
        return matches[0].location if matches else ""


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()
