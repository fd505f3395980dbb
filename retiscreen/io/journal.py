"""An output's record of the files that Retiscreen wrote there, and of the work that is finished.

It is a folder of entries that never change, so it needs no locks, works in S3 and survives a kill at any moment.
"""

import json
import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from retiscreen.io.destination import Destination
from retiscreen.parallel import in_order

FOLDER = ".retiscreen-journal"
Row = dict[str, str | float | bool | None]
"""Of a job's table."""
_FORMAT = 1
_MOST_ENTRIES = 20
_MOST_DIGESTS = 8  # of one name: writers that race, or were killed, each note a content that may never arrive


class Written(NamedTuple):
    job: str
    digests: list[str]


class Finished(NamedTuple):
    stamp: str
    """Changes when the work must be done again."""
    row: Row


class Journal:
    def __init__(self, destination: Destination, folder: str = FOLDER) -> None:
        self._destination = destination
        self._folder = folder
        self._entries: list[str] = []
        self.files: dict[str, Written] = {}
        self.finished: dict[str, Finished] = {}
        self.damaged = False
        self.refresh()

    def refresh(self) -> None:
        """Read the entries that others have added."""
        listed = (f"{self._folder}/{name}" for name in self._destination.sizes(self._folder))
        new = sorted(set(listed) - set(self._entries))
        snapshots = list(in_order(self._destination.get, new, self._destination.connections))
        for name, (data, _) in zip(new, snapshots, strict=True):
            if data is not None:
                self._entries.append(name)
                self._read(data)
        if any(data is None for data, _ in snapshots):  # they were merged meanwhile
            self.refresh()

    def add(self, files: Mapping[str, Written], finished: Mapping[str, Finished]) -> None:
        name = f"{self._folder}/{time.time_ns():020}-{uuid.uuid4().hex[:8]}.json"
        self._destination.put(name, json.dumps({"format": _FORMAT, "files": files, "finished": finished}).encode())
        self._entries.append(name)
        self._merge(files, finished)

    def compact(self) -> None:
        """Merge many entries into one. A place that forbids deleting just keeps them."""
        if len(self._entries) > _MOST_ENTRIES or self.damaged:
            merged, self._entries = self._entries, []
            self.add(dict(self.files), dict(self.finished))
            with suppress(PermissionError):
                for name in merged:
                    self._destination.delete(name)
            self.damaged = False

    def erase(self) -> None:
        for name in self._entries:
            self._destination.delete(name)
        self._entries, self.files, self.finished = [], {}, {}

    def _read(self, data: bytes) -> None:
        try:
            entry = json.loads(data)
        except ValueError:  # A power cut can leave a file short.
            self.damaged = True
            return
        files = {name: Written(*written) for name, written in entry["files"].items()}
        self._merge(files, {key: Finished(*finished) for key, finished in entry["finished"].items()})

    def _merge(self, files: Mapping[str, Written], finished: Mapping[str, Finished]) -> None:
        for name, (job, digests) in files.items():
            earlier = self.files.get(name)
            kept = earlier.digests if earlier and earlier.job == job else []
            kept = [digest for digest in kept if digest not in digests]
            self.files[name] = Written(job, [*kept, *digests][-_MOST_DIGESTS:])
        self.finished.update(finished)
