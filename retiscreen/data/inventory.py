"""One table of every labelled image from every source, checked before any heavy work."""

import re
from functools import partial
from pathlib import PurePosixPath

import pandas as pd

from retiscreen.data.eyepacs import read_eyepacs
from retiscreen.data.grades import with_typed_labels
from retiscreen.data.settings import DownloadSettings
from retiscreen.data.sources import read_source
from retiscreen.errors import RetiscreenError, Unreadable, some_of
from retiscreen.io.files import Files, without_suffix
from retiscreen.io.memo import Memo
from retiscreen.parallel import in_order
from retiscreen.progress import log, track

EYEPACS = "EyePACS"
_EYE_NAME = re.compile(r"(.+)[_-](left|right)", re.IGNORECASE)


def take_inventory(files: Files, settings: DownloadSettings, memo: Memo) -> pd.DataFrame:
    """The label columns, and for each row its `table`, `location`, `digest` and `split_key`.

    `split_key` is what the split hashes: the patient's id as the table or the file name gives it.
    """
    tables = [(EYEPACS, read_eyepacs(files, settings, memo))] if settings.eyepacs else []
    tables += zip(_short_names(settings.labels), map(partial(read_source, files), settings.labels), strict=True)
    if not tables:
        raise RetiscreenError("there are no images to work on: set download.labels or download.eyepacs in params.yaml")
    named = [_name_patients(table.assign(table=name), prefix=len(tables) > 1) for name, table in tables]
    images = _without_repeats(pd.concat(named, ignore_index=True).fillna(""))
    _check_missing(images, settings.max_missing)
    images["digest"] = _digests(images, files, memo)
    memo.save()
    return with_typed_labels(images)


def _short_names(locations: list[str]) -> list[str]:
    """As few trailing path parts as tell the tables apart."""
    paths = [PurePosixPath(location).parts for location in locations]
    for depth in range(1, max(map(len, paths), default=0) + 1):
        names = ["/".join(parts[-depth:]) for parts in paths]
        if len(set(names)) == len(names):
            return names
    if locations:
        raise RetiscreenError("download.labels lists the same table twice")
    return []


def _name_patients(table: pd.DataFrame, prefix: bool) -> pd.DataFrame:
    """Where no patient is given, `12_left` and `12_right` are one, and any other image is a patient by itself."""
    rows = []
    for source, image, patient, eye in zip(
        *(table[c].tolist() for c in ("table", "image", "patient", "eye")), strict=True
    ):
        path = without_suffix(image.replace("\\", "/"))
        stem = path.rpartition("/")[2]
        match = _EYE_NAME.fullmatch(stem)
        split_key = (patient or (match[1] if match else stem)).lower()
        patient = patient.lower() or f"{source}/{split_key if match else path}"
        eye = eye or (match[2].lower() if match else "")
        rows.append((f"{source}/{image}" if prefix else image, patient, eye, split_key))
    names = pd.DataFrame(rows, columns=["image", "patient", "eye", "split_key"], index=table.index)
    return table.assign(**names)


def _without_repeats(images: pd.DataFrame) -> pd.DataFrame:
    identity = images["location"].mask(images["location"] == "", images["image"])
    repeats = images[identity.duplicated(keep=False)]
    for column in ("grade", "split"):
        clash = repeats[repeats[column].groupby(identity).transform("nunique") > 1]
        if not clash.empty:
            raise RetiscreenError(f"listed more than once with different {column}s: {some_of(clash['image'].unique())}")
    return images[~identity.duplicated()].reset_index(drop=True)


def _check_missing(images: pd.DataFrame, limit: float) -> None:
    missing = images["image"][images["location"] == ""]
    message = f"{len(missing):,} of {len(images):,} listed images have no file: {some_of(missing)}"
    if len(missing) > limit * len(images):
        raise RetiscreenError(f"{message} (download.max_missing allows {limit:.1%})")
    if len(missing):
        log.warning("%s", message)


def _digests(images: pd.DataFrame, files: Files, memo: Memo) -> list[str]:
    locations = images["location"].tolist()
    digests = images["digest"].tolist() if "digest" in images else [""] * len(images)

    stamps = {
        location: files.stamp(location)
        for location, known in zip(locations, digests, strict=True)
        if location and not known
    }
    found = content_digests(stamps, files, memo)
    return [found.get(location, known) for location, known in zip(locations, digests, strict=True)]


def content_digests(stamps: dict[str, str], files: Files, memo: Memo) -> dict[str, str]:
    """By location, and empty if unreadable. Only files whose stamps have changed are read."""

    def digest(location: str) -> str:
        try:
            return files.digest(location)
        except Unreadable:
            return ""

    changed = [location for location, stamp in stamps.items() if not memo.holds(location, stamp)]
    fresh = dict(zip(changed, track(in_order(digest, changed), len(changed), "Reading new images"), strict=True))
    return {
        location: memo.get(location, stamp, partial(fresh.__getitem__, location)) for location, stamp in stamps.items()
    }
