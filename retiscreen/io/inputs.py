"""The photographs that a command was pointed at."""

import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from retiscreen.errors import RetiscreenError
from retiscreen.io.files import IMAGE_SUFFIXES, Entry, Files, without_suffix

# Any other file gets a row, if only to say that it is unreadable: a photograph must never be passed over in silence.
_NOT_PHOTOGRAPHS = (".csv", ".tsv", ".xlsx", ".xls", ".txt", ".md", ".json", ".xml", ".yaml", ".html", ".db", ".ini")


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


def find_inputs(files: Files, roots: Iterable[str | Path], out: Path | None = None) -> list[Input]:
    """Each file once, leaving out whatever lies in the output folder."""
    own = os.path.join(os.path.realpath(out), "") if out else None
    locations: dict[str, str] = {}
    absent: list[str] = []
    for root in map(str, roots):
        local = "://" not in root
        if own and local and os.path.join(os.path.realpath(files.local(root)), "").startswith(own):
            raise RetiscreenError(f"{root} lies in the output folder: choose another --out")
        # One missing file among others gets its row like any bad file.
        missing = local and root.lower().endswith(IMAGE_SUFFIXES) and not os.path.exists(files.local(root))
        absent += [root] if missing else []
        for entry in [Entry(root, root)] if missing else files.walk(root):
            real = os.path.realpath(files.local(entry.location)) if local else entry.location
            if entry.location == root or not (
                entry.name.lower().endswith(_NOT_PHOTOGRAPHS) or (own and real.startswith(own))
            ):
                locations.setdefault(os.path.abspath(entry.location) if local else real, entry.location)
    if set(locations.values()) <= set(absent):
        raise RetiscreenError(f"{absent[0]} does not exist" if absent else "the inputs hold no photographs")
    return [Input(location, location) for location in locations.values()]


def versions_of(inputs: list[Input], files: Files) -> list[str]:
    """For each input, a text that changes when its file does."""

    def version(item: Input) -> str:
        try:
            return files.stamp(item.location)
        except OSError:
            return ""

    return list(map(version, inputs))
