"""Finding the file that a table's cell names."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from retiscreen.errors import RetiscreenError, some_of
from retiscreen.io.files import Entry, stem_path, without_suffix


class NameIndex:
    """Finds an image by the end of its path, whatever its letter case and with or without its extension."""

    def __init__(self, entries: Iterable[Entry], remedy: str = "give its path in the table") -> None:
        self._remedy = remedy
        self._by_ending: defaultdict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            parts = _fold(entry.name).split("/")
            for start in range(len(parts)):
                self._by_ending["/".join(parts[start:])].append(entry)

    def find(self, image: str) -> str:
        """Its location, which is empty if there is no such file."""
        matches = self._by_ending.get(_fold(image), [])
        if len(matches) > 1:
            path = image.replace("\\", "/")
            exact = [entry for entry in matches if path in (entry.name, without_suffix(entry.name))]
            matches = exact or [entry for entry in matches if f"/{entry.name}".endswith(f"/{path}")] or matches
        if len(matches) > 1:
            names = some_of([entry.name for entry in matches])
            raise RetiscreenError(f"image {image!r} could be any of {names}: {self._remedy}")
        return matches[0].location if matches else ""


def _fold(name: str) -> str:
    return unicodedata.normalize("NFKC", stem_path(name)).lower().removeprefix("./").lstrip("/")
