"""One table of every labelled image from every source, checked before any heavy work."""

from collections.abc import Sequence
from functools import partial
from pathlib import PurePosixPath

import pandas as pd

from retiscreen.data.corrections import with_corrections
from retiscreen.data.eyepacs import read_eyepacs
from retiscreen.data.grades import is_labelled, with_typed_labels
from retiscreen.data.patients import with_patients
from retiscreen.data.settings import LOCAL, DownloadSettings, LabelSource, option
from retiscreen.data.sources import read_source
from retiscreen.errors import RetiscreenError, Unreadable, some_of
from retiscreen.io.files import Files
from retiscreen.io.inputs import versions_of
from retiscreen.io.memo import Memo
from retiscreen.parallel import in_order
from retiscreen.progress import log, track

EYEPACS = "EyePACS"
_FIRST_COLUMNS = ["image", "grade", "patient", "eye", "split", "referable", "gradable", "table", "location", "digest"]
"""A stage knows its own tables by how their header begins."""


def take_inventory(files: Files, settings: DownloadSettings, memo: Memo) -> pd.DataFrame:
    """`list_images`, with the `digest` of each file and with the corrections."""
    images = list_images(files, settings, memo)
    unknown = images["location"][(images["location"] != "") & (images["digest"] == "")]
    digests = content_digests(dict(zip(unknown, versions_of(unknown, files), strict=True)), files, memo)
    images["digest"] = list(map(digests.get, images["location"], images["digest"]))
    images = with_corrections(images, files, settings.corrections, memo)
    memo.save()
    _check_missing(images, settings.max_missing)
    _warn_of_missing(images)
    images["patient"] = images["patient"].groupby(images.pop("patient_key")).transform("first")
    return images[[*_FIRST_COLUMNS, *images.columns.drop(_FIRST_COLUMNS)]]


def list_images(files: Files, settings: DownloadSettings, memo: Memo) -> pd.DataFrame:
    """The typed labels, and each row's `table`, `location`, `patient`, `eye` and stated `split`. No image is read.

    `patient_key` is equal for one patient's rows. `split_key` and `namesake` are for `assign_splits`.
    """
    sources = list(map(LabelSource.of, settings.labels))
    found = []
    if settings.eyepacs:
        found.append((EYEPACS, LabelSource(path=settings.eyepacs, patients=LOCAL), read_eyepacs(files, settings, memo)))
    for name, source in zip(_short_names(sources), sources, strict=True):
        found.append((name, source, read_source(files, source).assign(digest="")))
    if not found:
        raise RetiscreenError("there are no images to work on: set download.labels or download.eyepacs in params.yaml")

    tables = [with_patients(table, source, name).assign(table=name) for name, source, table in found]
    images = with_typed_labels(pd.concat(tables, ignore_index=True).fillna(""))
    if len(tables) > 1:
        images["image"] = images["table"] + "/" + images["image"]
    images["patient"] = images["patient"].groupby(images["patient_key"]).transform("first")
    images = _without_repeats(images)
    _check_missing(images, settings.max_missing)
    return images


def content_digests(stamps: dict[str, str], files: Files, memo: Memo) -> dict[str, str]:
    """By location, and empty if unreadable. Only files whose stamps have changed are read."""

    def digest(location: str) -> str:
        try:
            return files.digest(location)
        except Unreadable:
            return ""

    changed = [location for location, stamp in stamps.items() if not memo.holds(location, stamp)]
    digests = track(in_order(digest, changed), len(changed), "Reading new images")
    fresh = dict(zip(changed, digests, strict=True))
    return {
        location: memo.get(location, stamp, partial(fresh.__getitem__, location)) for location, stamp in stamps.items()
    }


def _short_names(sources: Sequence[LabelSource]) -> list[str]:
    """As few trailing path parts as tell the sources apart."""
    paths = [PurePosixPath(source.path).parts for source in sources]
    for depth in range(1, max(map(len, paths), default=1) + 1):
        names = ["/".join(parts[-depth:]) for parts in paths]
        if len(set(names)) == len(names):
            return names
    raise RetiscreenError("download.labels lists the same table twice")


def _without_repeats(images: pd.DataFrame) -> pd.DataFrame:
    """One row for each file: the first that has a label. The others may say less, but nothing else."""
    identity = images["location"].mask(images["location"] == "", images["image"])
    repeats = images[identity.duplicated(keep=False)]
    for column, plural in {"grade": "grades", "referable": "referrals", "split": "splits"}.items():
        clash = repeats[repeats[column].groupby(identity).transform("nunique") > 1]
        if not clash.empty:
            raise RetiscreenError(f"listed more than once with different {plural}: {some_of(clash['image'].unique())}")
    labelled_first = is_labelled(images).sort_values(ascending=False, kind="stable").index
    kept = identity[labelled_first].drop_duplicates().index.sort_values()
    return images.loc[kept].reset_index(drop=True)


def _check_missing(images: pd.DataFrame, limit: float) -> None:
    missing = images["image"][images["location"] == ""]
    message = f"{len(missing):,} of {len(images):,} listed images have no file: {some_of(missing)}"
    remedy = f"If they are not below their table's folder, add {option('images', 'DIR')}"
    if len(missing) == len(images):
        raise RetiscreenError(f"{message}. {remedy}")
    if len(missing) > limit * len(images):
        raise RetiscreenError(f"{message} (download.max_missing allows {limit:.1%}). {remedy}")


def _warn_of_missing(images: pd.DataFrame) -> None:
    missing = images["image"][images["location"] == ""]
    if len(missing):
        log.warning(
            "%s of %s listed images have no file: %s", f"{len(missing):,}", f"{len(images):,}", some_of(missing)
        )
