"""Graders' corrections: tables whose labels override the others', and add the photographs that had none."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, partial
from typing import NamedTuple

import pandas as pd

from retiscreen.data.grades import LABELS, with_typed_labels
from retiscreen.data.labels import read_labels
from retiscreen.data.layouts import INTERNATIONAL_TITLE
from retiscreen.data.name_index import NameIndex
from retiscreen.data.patients import with_patients
from retiscreen.data.settings import UNKNOWN, LabelSource
from retiscreen.data.sources import path_in
from retiscreen.errors import NoInputs, RetiscreenError, Unreadable
from retiscreen.io.files import Entry, Files
from retiscreen.io.grids import is_table
from retiscreen.io.inputs import versions_of
from retiscreen.io.memo import Memo
from retiscreen.io.sheets import EXTRA, read_file
from retiscreen.io.tables import from_sheet
from retiscreen.parallel import in_order
from retiscreen.progress import log

CORRECTIONS = "corrections"
"""The `table` of the photographs that they add."""
_GRADED_DIGEST = f"{EXTRA}digest"


def with_corrections(
    images: pd.DataFrame, files: Files, sources: Sequence[LabelSource | str], memo: Memo
) -> pd.DataFrame:
    """Labelled rows with digests, after the corrections. `corrected` marks those that were changed or added."""
    finder = _Finder(images, files, memo)
    tables = [_read(files, table, finder) for source in sources for table in _tables(files, LabelSource.of(source))]
    if not any(map(len, tables)):
        return images
    corrections = with_typed_labels(pd.concat(tables, ignore_index=True).fillna(""))
    corrections["patient_key"] = _labelled_patients(corrections, images)
    photograph = corrections["digest"].mask(corrections["digest"] == "", corrections["image"])
    latest = corrections[~photograph.duplicated(keep="last")]

    overriding = _by_labelled_row(latest)
    images = _overridden(images, overriding)
    added = latest[latest["rows"].map(len) == 0].drop(columns="rows")
    added = added.assign(image=f"{CORRECTIONS}/" + added["image"].str.lstrip("/"), table=CORRECTIONS, corrected=True)
    _say_what_changed(images.loc[overriding.index], added, _count_new(latest, photograph, memo))
    both = pd.concat([images, added], ignore_index=True)
    return both.fillna(dict.fromkeys(both.filter(regex=f"^{EXTRA}"), ""))


class _Found(NamedTuple):
    location: str
    digest: str
    rows: list[int]
    """Of the labelled images that have its content."""


class _Finder:
    """Finds the photograph that a correction names, and the same one among the labelled images under any path."""

    def __init__(self, images: pd.DataFrame, files: Files, memo: Memo) -> None:
        self._files = files
        self._memo = memo
        self._images = images[images["digest"] != ""]

    def find(self, source: LabelSource, image: str, graded_digest: str) -> _Found:
        """A camera may use a name again, so a file that no longer has `graded_digest` is another photograph."""
        locations = {self._content(location): location for location in self._candidates(source, image)}
        locations.pop("", None)
        if graded_digest:
            locations = {
                content: location
                for content, location in locations.items()
                if graded_digest in (content, self._stamp(location))
            }
        if len(locations) > 1:
            either = " or ".join(locations.values())
            raise RetiscreenError(f"{source.path}: {image!r} could be {either}: give its whole path")
        content, location = next(iter(locations.items()), (graded_digest, ""))
        same_size = self._by_size.get(_size(content), ())
        return _Found(location, content, [row for row, other in same_size if self._content(other) == content])

    def _candidates(self, source: LabelSource, image: str) -> list[str]:
        """`predict` and `score` give a path, from the workspace if it is relative. A run gives the table's name."""
        if "://" in image or os.path.isabs(image):
            return [image]
        folders = [source.images] if source.images else [os.path.dirname(source.path), "."]
        paths = [path_in(folder, image) for folder in folders]
        paths = [path for path in [*paths, self._by_name.get(image)] if path and self._stamp(path)]
        return paths or [self._by_ending.find(image)]

    def _content(self, location: str) -> str:
        """Equal for equal files, on disk or in S3, and empty for one that cannot be read."""
        stamp = self._stamp(location)
        try:
            return stamp and self._memo.get(f"checksum of {location}", stamp, partial(self._files.checksum, location))
        except Unreadable:
            return ""

    def _stamp(self, location: str) -> str:
        return location and (self._digests.get(location) or versions_of([location], self._files)[0])

    @cached_property
    def _digests(self) -> dict[str, str]:
        return dict(zip(self._images["location"], self._images["digest"], strict=True))

    @cached_property
    def _by_name(self) -> dict[str, str]:
        return dict(zip(self._images["image"], self._images["location"], strict=True))

    @cached_property
    def _by_ending(self) -> NameIndex:
        return NameIndex(Entry(location, location) for location in self._digests)

    @cached_property
    def _by_size(self) -> dict[str, list[tuple[int, str]]]:
        by_size = defaultdict(list)
        for row, location in zip(self._images.index, self._images["location"], strict=True):
            by_size[_size(self._digests[location])].append((row, location))
        return by_size


def _size(digest: str) -> str:
    return digest.partition("-")[0]


def _tables(files: Files, source: LabelSource) -> list[LabelSource]:
    """The table itself, or a folder's tables in the order of their names, with 2 before 10."""
    try:
        entries = list(files.walk(source.path))
    except NoInputs:  # S3 has no empty folders
        log.warning("There are no corrections in %s", source.path)
        return []
    tables = [entry for entry in entries if is_table(entry.name) or entry.location == source.path]
    return [source.model_copy(update={"path": entry.location}) for entry in sorted(tables, key=_natural_order)]


def _natural_order(entry: Entry) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), os.path.splitext(entry.name)[0])


def _read(files: Files, source: LabelSource, finder: _Finder) -> pd.DataFrame:
    """The rows that give a label, with the fields of `_Found` and with their patients."""
    # A few corrections may well be only 0 and 1, so the title that the review page writes raises no doubt.
    table = read_labels(read_file(files, source.path), source, international=f"{INTERNATIONAL_TITLE}|grade")
    table = table[(table["grade"] != "") | (table["referable"] != "") | (table["gradable"] == "False")]
    if table.empty:
        return table
    table = table.assign(**from_sheet(table[["image", "patient", "hashed_id"]]))
    digests = table.pop(_GRADED_DIGEST) if _GRADED_DIGEST in table else [""] * len(table)
    found = list(in_order(lambda cells: finder.find(source, *cells), zip(table["image"], digests, strict=True)))
    if not any(photograph.location or photograph.rows for photograph in found):
        raise RetiscreenError(
            f"{source.path} names no photograph that can be found, such as {table['image'].iloc[0]}: give whole paths, "
            "or the folder that they start from as `images: DIR` in download.corrections"
        )
    if all(photograph.rows for photograph in found):  # their patients are known already
        source = source.model_copy(update={"patients": UNKNOWN})
    return with_patients(table.join(pd.DataFrame(found, table.index)), source, CORRECTIONS)


def _by_labelled_row(corrections: pd.DataFrame) -> pd.DataFrame:
    rows = corrections["rows"].explode().dropna()
    return corrections.loc[rows.index].set_axis(rows.astype(int).to_numpy())


def _labelled_patients(corrections: pd.DataFrame, images: pd.DataFrame) -> pd.Series:
    """A patient with a photograph among the labelled ones is that one's patient, whatever the correction calls them."""
    matched = _by_labelled_row(corrections)
    labelled = dict(zip(matched["patient_key"], images["patient_key"][matched.index], strict=True))
    keys = corrections["patient_key"]
    return keys.where(keys.isin(images["patient_key"]), keys.map(lambda key: labelled.get(key, key)))


def _overridden(images: pd.DataFrame, corrections: pd.DataFrame) -> pd.DataFrame:
    before = images.loc[corrections.index, LABELS]
    agrees = (before["referable"] == corrections["referable"]).fillna(False)
    after = corrections[LABELS].assign(
        grade=corrections["grade"].fillna(before["grade"].where(agrees)),
        # An image that gets a label is no longer marked ungradable.
        gradable=corrections["gradable"].fillna(before["gradable"].mask(before["gradable"].notna(), True)),
    )
    images = images.copy()
    for column in LABELS:
        images.loc[after.index, column] = after[column]
    images.loc[after.index, "corrected"] = _as_text(before) != _as_text(after)
    return images


def _as_text(rows: pd.DataFrame) -> pd.Series:
    grade, referable, gradable = (rows[column].astype("string").fillna("").astype(object) for column in LABELS)
    return grade + " " + referable + " " + gradable


def _count_new(latest: pd.DataFrame, photograph: pd.Series, memo: Memo) -> int:
    """How many of the corrections the last run did not have."""
    labels = dict(zip("correction of " + photograph[latest.index], _as_text(latest), strict=True))
    count = sum(not memo.holds(key, label) for key, label in labels.items())
    for key, label in labels.items():
        memo.get(key, label, bool)
    return count


def _say_what_changed(overridden: pd.DataFrame, added: pd.DataFrame, new: int) -> None:
    changed = overridden[overridden["corrected"]]
    ungradable = int(changed["referable"].isna().sum())
    log.info(
        "Corrections: grades changed (%s), marked ungradable (%s), images added (%s), grades confirmed (%s). "
        "New since the last run: %s",
        len(changed) - ungradable,
        ungradable,
        int((added["location"] != "").sum()),
        len(overridden) - len(changed),
        new,
    )
