"""The one way to work through many inputs: do what is new, write each one's files, and end with a table of all."""

import hashlib
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import pandas as pd

from retiscreen.io.destination import Destination
from retiscreen.io.journal import Finished, Row
from retiscreen.io.output import Output
from retiscreen.io.tables import sheet_bytes

T = TypeVar("T")
_SECONDS_A_WRITE, _MOST_AT_ONCE = 2, 256


@dataclass(frozen=True)
class Task(Generic[T]):
    item: T
    key: str
    """Tells it from the job's other inputs."""
    version: str
    """Changes when its result could: with the input, the model or the code."""
    files: Sequence[str]
    """All that it may write."""


@dataclass(frozen=True)
class Outcome:
    row: Row
    """It has a `status`, and names each of the files."""
    files: dict[str, bytes] = field(default_factory=dict)


class Job(ABC, Generic[T]):
    table: str
    columns: list[str]
    extras: Sequence[str] = ()
    """Other files that it writes at the end."""

    @abstractmethod
    def tasks(self) -> list[Task[T]]: ...

    @abstractmethod
    def outcomes(self, items: list[T]) -> Iterable[Outcome]: ...

    @abstractmethod
    def recognise(self, destination: Destination) -> Iterable[str]:
        """Its own files by their form, in a place that has no journal of them."""

    def extra_files(self, table: pd.DataFrame) -> dict[str, bytes]:
        return {}

    def run(self, destination: Destination, name: str, only_these: bool = False) -> pd.DataFrame:
        """`name` is the kind of job, which owns the files. With `only_these`, those of earlier inputs are deleted."""
        tasks = self.tasks()
        closing = [self.table, *self.extras]
        with destination.reserved():
            output = Output(destination, name, self.recognise)
            todo = _unfinished(output, tasks)
            replaced = [*closing, *(file for task in todo for file in task.files)]
            output.check(replaced)
            output.delete(replaced)  # the table too, which would speak of files that are about to change
            _write_as_they_come(output, todo, self.outcomes([task.item for task in todo]))
            if only_these:
                output.delete(set(output.names()) - {file for task in tasks for file in task.files})
            rows = [output.journal.finished[_key(output, task)].row for task in tasks]
            table = pd.DataFrame(rows, columns=self.columns, dtype=object)
            output.write(self.extra_files(table) | {self.table: sheet_bytes(table)})
            output.journal.compact()
        return table


def _unfinished(output: Output, tasks: list[Task[T]]) -> list[Task[T]]:
    """What could not be read is tried again, since the fault may have passed."""
    present = output.destination.existing([file for task in tasks for file in task.files])

    def is_finished(task: Task[T]) -> bool:
        found = output.journal.finished.get(_key(output, task))
        if found is None or found.stamp != _stamp(task) or found.row["status"] == "unreadable":
            return False
        return present.issuperset(file for file in task.files if file in found.row.values())

    return [task for task in tasks if not is_finished(task)]


def _write_as_they_come(output: Output, tasks: list[Task[T]], outcomes: Iterable[Outcome]) -> None:
    for batch in _batches(zip(tasks, outcomes, strict=True)):
        files = {name: data for _, outcome in batch for name, data in outcome.files.items()}
        output.write(files, {_key(output, task): Finished(_stamp(task), outcome.row) for task, outcome in batch})


def _batches(items: Iterable[T]) -> Iterator[list[T]]:
    """A few seconds' worth at a time, which is all that a kill can cost."""
    batch: list[T] = []
    due = time.monotonic() + _SECONDS_A_WRITE
    for item in items:
        batch.append(item)
        if len(batch) >= _MOST_AT_ONCE or time.monotonic() >= due:
            yield batch
            batch, due = [], time.monotonic() + _SECONDS_A_WRITE
    if batch:
        yield batch


def _key(output: Output, task: Task[T]) -> str:
    return f"{output.job}/{task.key}"


def _stamp(task: Task[T]) -> str:
    return hashlib.sha256(ascii(task.version).encode()).hexdigest()[:20]
