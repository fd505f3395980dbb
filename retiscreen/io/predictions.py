"""The form that every scoring job's output has: predictions.csv, and pictures in a folder for each kind."""

import re
from collections.abc import Mapping
from typing import TypeVar

from retiscreen.io.destination import PROBE, Destination
from retiscreen.io.job import Job, Outcome, Task
from retiscreen.io.journal import Row

T = TypeVar("T")
TABLE = "predictions.csv"
PATIENTS, PAGE = WORKLIST = ("patients.csv", "review.html")
"""What `predict` and `score` write beside it."""
_PATIENTS_HEADER = r"patient,decision,reason,probability,photographs,left_decision,.*,right_grade(,scored)?"
_PAGE_MARK = b'<meta name="generator" content="Retiscreen review">'
PICTURE_FOLDERS = {"mask": "masks", "heatmap": "heatmaps", "overlay": "overlays", "kinds": "kinds"}
"""By the column that names the picture."""
# Not plain `photographs`: a user's own folder of that name could be taken for ours, and never scored.
PICTURE_FOLDERS |= {"photograph": "review_photographs", "outlines": "review_outlines"}
RELEASED_JOURNAL = ".journal"
"""What version 0.2.0 left in a folder that it had begun to write to."""
_PICTURE = re.compile(rf"(^|/)({'|'.join(PICTURE_FOLDERS.values())})/[\w-]*-[0-9a-f]{{10}}\.(png|jpg|tif|svg)$")


def is_output_picture(path: str) -> bool:
    """Whether a scoring job made it. Only those lie in such a folder with a hash at the end of their name."""
    return _PICTURE.search(path) is not None


def has_header(destination: Destination, name: str, header: str) -> bool:
    """`header` is a pattern for the table's whole first line."""
    return re.match(rf"(?:{header})\n".encode(), destination.read(name)) is not None


def recognise_worklist(destination: Destination) -> list[str]:
    """Those of its files that have our form."""
    is_ours = {
        PATIENTS: has_header(destination, PATIENTS, _PATIENTS_HEADER),
        PAGE: _PAGE_MARK in destination.read(PAGE),
    }
    return [name for name in WORKLIST if is_ours[name]]


class ScoringJob(Job[T]):
    table = TABLE
    pictures: Mapping[str, str]
    """The suffix of each kind, by its column."""
    released_header: str
    """A pattern for the table's first line as version 0.2.0 wrote it."""
    model_version: str

    def task(self, item: T, stem: str, version: str) -> Task[T]:
        return Task(item, stem, version, [self._path(column, stem) for column in self.pictures])

    def outcome(self, stem: str, row: Row, pictures: Mapping[str, bytes]) -> Outcome:
        """`pictures` are by column."""
        paths = {column: self._path(column, stem) for column in pictures}
        return Outcome({**row, **paths}, {paths[column]: data for column, data in pictures.items()})

    def _path(self, column: str, stem: str) -> str:
        return f"{PICTURE_FOLDERS[column]}/{stem}{self.pictures[column]}"

    def recognise(self, destination: Destination) -> list[str]:
        marks = destination.existing([PROBE, RELEASED_JOURNAL, TABLE])
        if PROBE in marks and RELEASED_JOURNAL not in marks:  # its table is that of a published set
            return []
        has_table = has_header(destination, TABLE, f"{self.released_header}|{','.join(self.columns)}")
        if not has_table and marks != {RELEASED_JOURNAL}:
            return []
        folders = (PICTURE_FOLDERS[column] for column in self.pictures)
        paths = (f"{folder}/{name}" for folder in folders for name in destination.sizes(folder))
        return [*filter(is_output_picture, paths), *([TABLE] if has_table else [])]
