"""The one writer of output folders and prefixes. It changes or deletes a file only if the same kind of job wrote it.

A file's digest enters the journal before the file is written, so after a kill all that is there is accounted for.
"""

import hashlib
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TypeVar

from retiscreen.errors import RetiscreenError, some_of
from retiscreen.io.destination import Destination, Snapshot
from retiscreen.io.journal import FOLDER, Finished, Journal, Written
from retiscreen.parallel import in_order

R = TypeVar("R")
Recognise = Callable[[Destination], Iterable[str]]
"""Finds a job's files by their form, in a place that has no whole journal of them."""


class Output:
    def __init__(self, destination: Destination, job: str, recognise: Recognise, journal: str = FOLDER) -> None:
        self.destination = destination
        self.job = job
        self.journal = Journal(destination, journal)
        if self.journal.damaged or not self.names():
            self.adopt([name for name in recognise(destination) if name not in self.journal.files])
            self.journal.compact()

    def names(self) -> list[str]:
        """Of the files that this kind of job has written here. Some may be gone, or changed."""
        return [name for name, written in self.journal.files.items() if written.job == self.job]

    def foreign(self, names: Collection[str]) -> list[str]:
        """Those that are there and are not as this kind of job wrote them."""
        present = sorted(self.destination.existing(names))
        suspects = [name for name, own in zip(present, self._each(self._is_own, present), strict=True) if not own]
        if suspects:
            self.journal.refresh()  # the same job may be at work on another machine
        return [name for name in suspects if not self._is_own(name)]

    def check(self, names: Collection[str]) -> None:
        """Call it before any work, with all that the job may change."""
        self.refuse(self.foreign(names))

    def refuse(self, foreign: Collection[str]) -> None:
        if foreign:
            raise RetiscreenError(
                f"{self.destination.url} holds {some_of(foreign)}, which `{self.job}` did not write or which changed "
                "since. Nothing there was replaced: move it away, or write to another place"
            )

    def write(self, files: Mapping[str, bytes], finished: Mapping[str, Finished] | None = None) -> None:
        self.check(files)  # a job can take hours, and a file may have come since it began
        self._note(files, finished or {})
        self._each(lambda name: self.destination.put(name, files[name]), files)

    def replace(self, name: str, data: bytes, instead_of: Snapshot) -> None:
        """For a file that several machines write. Raises `WriteConflict` if it is no longer as it was seen."""
        self.check([name])
        self._note({name: data}, {})
        self.destination.put(name, data, instead_of)
        self.journal.compact()

    def delete(self, names: Collection[str]) -> None:
        """Any that are not this job's own stay."""
        own = self.destination.existing(names) - set(self.foreign(names))
        self._each(self.destination.delete, own)

    def adopt(self, names: Collection[str]) -> None:
        """Enter files in the journal as this job's, as they now are."""
        digests = self._each(lambda name: _digest(self.destination.read(name)), names)
        if names:
            self.journal.add({name: Written(self.job, [d]) for name, d in zip(names, digests, strict=True)}, {})

    def _note(self, files: Mapping[str, bytes], finished: Mapping[str, Finished]) -> None:
        self.journal.add({name: Written(self.job, [_digest(data)]) for name, data in files.items()}, finished)

    def _is_own(self, name: str) -> bool:
        written = self.journal.files.get(name)
        if written is None or written.job != self.job:
            return False
        try:
            return _digest(self.destination.read(name)) in written.digests
        except IsADirectoryError:
            return False

    def _each(self, action: Callable[[str], R], names: Iterable[str]) -> list[R]:
        workers = self.destination.connections
        return list(in_order(action, names, workers) if workers > 1 else map(action, names))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:20]
