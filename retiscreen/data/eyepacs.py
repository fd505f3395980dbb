"""Kaggle's diabetic-retinopathy-detection files, in whatever form they came, and the paper's split."""

import pandas as pd

from retiscreen.data.labels import read_labels
from retiscreen.data.settings import DownloadSettings, LabelSource
from retiscreen.errors import RetiscreenError
from retiscreen.io.archives import is_archive
from retiscreen.io.files import IMAGE_SUFFIXES, INSIDE, Files, without_suffix
from retiscreen.io.memo import Memo
from retiscreen.io.sheets import EXTRA, read_file

TRAIN_LABELS = "trainLabels.csv"
TEST_LABELS = "retinopathy_solution.csv"
NO_TEST_LABELS = (
    f"EyePACS's test labels are not among Kaggle's files: save {TEST_LABELS} from https://storage.googleapis.com/"
    f"kaggle-forum-message-attachments/90528/2877/{TEST_LABELS} (an attachment in the competition's forum) beside "
    "them or set download.test_labels, or split the training set instead with download.eyepacs_split=train_only"
)
_USAGE = {"public": "val", "private": "test"}


def read_eyepacs(files: Files, settings: DownloadSettings, memo: Memo) -> pd.DataFrame:
    """The labelled images with their `location`, and with a `digest` where an archive gives it."""
    root = settings.eyepacs
    assert root is not None
    entries = list(files.walk(root))
    stamp = " ".join(f"{entry.name}:{files.stamp(entry.location)}" for entry in entries if is_archive(entry.name))
    digests, packed_tables = memo.get(f"archives in {root}", stamp, lambda: _look_inside(files, root))
    # Loose files come last and so win: they are quicker to read.
    by_name = {_file_name(location): location for location in [*digests, *(entry.location for entry in entries)]}

    def table(name: str, location: str | None, otherwise: str) -> pd.DataFrame:
        if location:
            data = read_file(files, next(files.walk(location)).location)
        elif name in packed_tables:
            data = packed_tables[name].encode()
        else:
            raise RetiscreenError(otherwise)
        return read_labels(data, LabelSource(path=location or name, scale="icdr"))

    rows = table(TRAIN_LABELS, by_name.get(TRAIN_LABELS), f"{root} holds no {TRAIN_LABELS}: fetch {TRAIN_LABELS}.zip")
    if settings.eyepacs_split == "official":
        held_out = table(TEST_LABELS, settings.test_labels or by_name.get(TEST_LABELS), NO_TEST_LABELS)
        rows = official_split(rows, held_out)
    images = {without_suffix(name): place for name, place in by_name.items() if name.lower().endswith(IMAGE_SUFFIXES)}
    locations = [images.get(without_suffix(image), "") for image in rows["image"]]
    return rows.assign(location=locations, digest=[digests.get(location, "") for location in locations])


def official_split(train: pd.DataFrame, solution: pd.DataFrame) -> pd.DataFrame:
    """Kaggle's public leaderboard images are the paper's validation set, and the private ones its test set."""
    usage = solution.rename(columns=str.lower).get(f"{EXTRA}usage")
    if usage is None or not usage.str.lower().isin(_USAGE).all():
        raise RetiscreenError(f"the test labels need a Usage column of Public or Private, as {TEST_LABELS} has")
    held_out = solution.assign(split=usage.str.lower().map(_USAGE))
    rows = pd.concat([train.assign(split="train"), held_out], ignore_index=True)
    return rows.loc[:, ~rows.columns.str.startswith(EXTRA)]


def _file_name(location: str) -> str:
    return location.rpartition(INSIDE)[2].rpartition("/")[2]


def _look_inside(files: Files, root: str) -> tuple[dict[str, str], dict[str, str]]:
    """The digests of the packed images by location, and the text of the packed label tables by name."""
    digests = {}
    tables = {}
    for name in files.members(root):
        location = f"{root}{INSIDE}{name}"
        if name.lower().endswith(IMAGE_SUFFIXES):
            digests[location] = files.digest(location)
        elif _file_name(name) in (TRAIN_LABELS, TEST_LABELS):
            tables[_file_name(name)] = files.read(location).decode("utf-8-sig")
    return digests, tables
