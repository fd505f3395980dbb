"""The photographs that a command was pointed at."""

import hashlib
import os
import posixpath
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from retiscreen.errors import NoInputs, RetiscreenError, Unreadable
from retiscreen.io.files import IMAGE_SUFFIXES, Entry, Files, may_be_photograph, without_suffix
from retiscreen.io.predictions import is_output_picture
from retiscreen.io.tables import from_sheet, parse_table

CROP_TABLE, CROP_HEADER, CONTACT_SHEET = "crops.csv", b"image,status,reason,crop,", "set_aside.jpg"


class Input(NamedTuple):
    image: str
    """What to call it in a table."""
    location: str

    @property
    def stem(self) -> str:
        return without_suffix(re.split(r"[/\\]", self.image)[-1])

    @property
    def unique_stem(self) -> str:
        """Safe as a file name or an S3 key, and different for equal names in different folders."""
        plain = re.sub(r"[^A-Za-z0-9_-]", "_", self.stem)[:80]
        return f"{plain}-{hashlib.sha256(os.fsencode(self.image)).hexdigest()[:10]}"


def find_inputs(files: Files, roots: Iterable[str | Path], own: Collection[str] = ()) -> list[Input]:
    """Each file once. A folder's documents are left out, as are Retiscreen's own outputs and the locations `own`."""
    written = {identity(files, location) for location in own}
    locations: dict[str, str] = {}
    absent = []
    for root in map(str, roots):
        # One missing file among others gets its row like any bad file.
        if "://" not in root and root.lower().endswith(IMAGE_SUFFIXES) and not os.path.exists(files.local(root)):
            absent.append(root)
            found = [root]
        else:
            found = _photographs(files, root)
        for location in found:
            if (key := identity(files, location)) not in written:
                locations.setdefault(key, location)
    if absent and set(locations.values()) <= set(absent):
        raise RetiscreenError(f"{absent[0]} does not exist")
    if not locations:
        raise NoInputs("the inputs hold no photographs")
    return [Input(location, location) for location in locations.values()]


def identity(files: Files, location: str) -> str:
    """The same for a file by whichever link its folder is reached."""
    if "://" in location:
        return location
    folder, name = os.path.split(files.local(location))
    return os.path.join(os.path.realpath(folder), name)


def versions_of(locations: Iterable[str], files: Files) -> list[str]:
    """For each, a text that changes when its file does."""

    def version(location: str) -> str:
        try:
            return files.stamp(location)
        except (OSError, Unreadable):
            return ""

    return list(map(version, locations))


def _photographs(files: Files, root: str) -> list[str]:
    entries = list(files.walk(root))
    if [entry.location for entry in entries] == [root]:
        return [root]
    pictures = [entry.location for entry in entries if may_be_photograph(entry.name)]
    pictures = [location for location in pictures if not is_output_picture(location)]
    tables = (entry for entry in entries if posixpath.basename(entry.name) == CROP_TABLE)
    cropped = {location for table in tables for location in _written_by_crop(files, table)}
    originals = [location for location in pictures if location not in cropped]
    # A folder with nothing but crops was chosen for them.
    return originals or [location for location in pictures if posixpath.basename(location) != CONTACT_SHEET]


def _written_by_crop(files: Files, table: Entry) -> list[str]:
    data = files.read(table.location)
    if not data.startswith(CROP_HEADER):
        return []
    names = [*from_sheet(parse_table(data)["crop"]), CONTACT_SHEET]
    return [table.location.removesuffix(CROP_TABLE) + name for name in names]
