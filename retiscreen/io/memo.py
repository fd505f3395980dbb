"""Remembering what was read from files, so that looking again at unchanged sources takes moments."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from retiscreen.io.atomic import replacing

T = TypeVar("T")


class Memo:
    """JSON values, each good while its stamp is the same. With no path, nothing is kept."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._old: dict[str, list[Any]] = json.loads(path.read_text()) if path and path.exists() else {}
        self._new: dict[str, list[Any]] = {}

    def holds(self, key: str, stamp: str) -> bool:
        return key in self._old and self._old[key][0] == stamp

    def get(self, key: str, stamp: str, work_out: Callable[[], T]) -> T:
        self._new[key] = self._old[key] if self.holds(key, stamp) else [stamp, work_out()]
        value: T = self._new[key][1]
        return value

    def save(self) -> None:
        if self._path and self._new != self._old:
            with replacing(self._path) as scratch:
                scratch.write_text(json.dumps(self._new))
