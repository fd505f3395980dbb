"""From a label table, or class folders, to the files that it names."""

import os
from functools import cache

import pandas as pd

from retiscreen.data.class_folders import read_class_folders
from retiscreen.data.labels import read_labels
from retiscreen.data.layouts import TABLE_SUFFIXES
from retiscreen.data.name_index import NameIndex
from retiscreen.data.settings import LabelSource, option
from retiscreen.errors import RetiscreenError, some_of
from retiscreen.io.files import IMAGE_SUFFIXES, Entry, Files
from retiscreen.io.grids import OPEN_WORKBOOK
from retiscreen.io.sheets import read_file


def read_source(files: Files, source: LabelSource | str) -> pd.DataFrame:
    """The source's `label_rows`, with each image's `location`: empty if it has no file."""
    source = LabelSource.of(source)
    entries = list(files.walk(source.path))
    path = _find_table(entries, source.path)
    if path is None:
        if source.images or source.columns:
            raise RetiscreenError(f"{source.path} holds no label table for --images or --column: name the table")
        return read_class_folders(entries, source)
    table = read_labels(read_file(files, path), source.model_copy(update={"path": path}))
    folder = source.images or os.path.dirname(path) or "."
    return table.assign(location=_locate(files, folder, table["image"]))


def path_in(folder: str, image: str) -> str:
    """What a table's cell means as a path from a folder or an s3:// prefix."""
    if "://" in image:
        return image
    path = os.path.join(folder, image.replace("\\", "/"))
    return path if "://" in path else os.path.normpath(path)


def _find_table(entries: list[Entry], location: str) -> str | None:
    """The location itself if it is a file, or else the folder's one table if it has any."""
    if [entry.location for entry in entries] == [location]:
        if location.lower().endswith(IMAGE_SUFFIXES):
            raise RetiscreenError(f"{location} is a photograph: name a label table, or a folder of class folders")
        return location
    at_the_top = [entry for entry in entries if "/" not in entry.name and not entry.name.startswith(OPEN_WORKBOOK)]
    for suffixes in TABLE_SUFFIXES:
        tables = [entry for entry in at_the_top if entry.name.lower().endswith(suffixes)]
        if len(tables) > 1:
            found = some_of([entry.name for entry in tables])
            raise RetiscreenError(
                f"{location} must hold exactly one label table (found {found}): name the table itself"
            )
        if tables:
            return tables[0].location
    return None


def _locate(files: Files, folder: str, images: pd.Series) -> list[str]:
    @cache
    def index() -> NameIndex:
        photographs = (entry for entry in files.walk(folder) if entry.name.lower().endswith(IMAGE_SUFFIXES))
        return NameIndex(photographs, f"give its path in the table, or add {option('images', 'DIR')}")

    def locate(image: str) -> str:
        if "://" in image:
            return image
        if "://" in folder:
            return index().find(image)
        # The folder is searched only when a name is not a plain path to a file.
        direct = path_in(folder, image)
        return direct if os.path.isfile(files.local(direct)) else index().find(image) or _with_suffix(files, direct)

    return list(map(locate, images))


def _with_suffix(files: Files, path: str) -> str:
    """The file at a path that lacks only its extension, which may lie outside the folder."""
    candidates = (path + suffix for suffix in IMAGE_SUFFIXES)
    return next((candidate for candidate in candidates if os.path.isfile(files.local(candidate))), "")
