"""Telling a file that has become readable from another photograph that has taken its name."""

import hashlib
from typing import Any

import pandas as pd

from retiscreen.errors import Unreadable
from retiscreen.io.files import Files, checksum_of
from retiscreen.io.tables import from_sheet

_PAST_ANY_HEADER = 2**16  # bytes. One camera's files all begin alike.


def retried(files: Files, earlier: pd.DataFrame, new: pd.DataFrame) -> dict[int, int]:
    """By its index, each unreadable row of `earlier` whose file has been read again, and that file's row of `new`."""
    columns = ["image", "digest", "modified"]
    unreadable = from_sheet(earlier.loc[earlier["status"] == "unreadable", columns])
    successors: dict[Any, Any] = {row.image: row for row in from_sheet(new[columns]).itertuples()}
    pairs: list[Any] = [(row, successors[row.image]) for row in unreadable.itertuples() if row.image in successors]
    return {before.Index: now.Index for before, now in pairs if _is_same_file(files, before, now)}


def _is_same_file(files: Files, before: Any, now: Any) -> bool:
    if not before.digest:  # It could not be opened, so only its time is known.
        return before.modified == now.modified != ""
    return before.digest == now.digest or _begins_with(files, now.image, before.digest)


def _begins_with(files: Files, location: str, digest: str) -> bool:
    """Whether the digest is of the file's first part, as a copy that is under way leaves it."""
    try:
        data = files.read(location)
    except Unreadable:
        return False
    size = int(digest.partition("-")[0])
    if size < min(len(data) // 4, _PAST_ANY_HEADER):
        return False
    etag = hashlib.md5(data[:size], usedforsecurity=False).hexdigest()
    return digest in (checksum_of(data[:size]), f"{size}-{etag}")
