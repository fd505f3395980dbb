"""Photographs sorted into a folder for each grade, perhaps under a folder for each split."""

from collections.abc import Sequence
from functools import cache

import pandas as pd

from retiscreen.data import layouts
from retiscreen.data.labels import label_rows
from retiscreen.data.scales import check_scale, grade_words
from retiscreen.data.settings import LabelSource, option
from retiscreen.errors import RetiscreenError, some_of
from retiscreen.io.files import Entry, may_be_photograph
from retiscreen.io.sheets import Sheet, meaning_of, meanings_of
from retiscreen.io.splits import SPLIT_WORDS


def read_class_folders(entries: Sequence[Entry], source: LabelSource) -> pd.DataFrame:
    """`label_rows` for the files below a folder, with their `location`."""
    photographs = [entry for entry in entries if may_be_photograph(entry.name)]
    if not photographs:
        raise RetiscreenError(f"{source.path} holds neither a label table nor photographs")
    rows = [(entry.name, *_split_and_class(entry.name.rpartition("/")[0])) for entry in photographs]
    cells = pd.DataFrame(rows, columns=["image", "split", "grade"]).reindex(columns=list(layouts.TITLES), fill_value="")

    loose = cells["image"][cells["grade"] == ""]
    if len(loose):
        raise RetiscreenError(
            f"{source.path} holds no label table, and photographs that are in no class folder: {some_of(loose)}. "
            "Name the table with --labels and this folder with --images, or move them"
        )
    words = grade_words(cells["grade"], source.scale)
    unknown = cells["grade"][meanings_of(cells["grade"], words).fillna("") == ""].unique()
    if len(unknown):
        raise RetiscreenError(
            f"{source.path} holds no label table, and folders that name no grade: {some_of(unknown)}. Name a table, "
            f"or the folder that holds the classes, or call each one of {', '.join(words)}; for yes and no, add "
            f"{option('scale', 'referable')}"
        )
    sheet = Sheet(source.path, cells, {"grade": "folder"})
    if not source.scale:
        check_scale([sheet], source.path, lists_every_class=True)
    return label_rows(sheet, source).assign(location=[entry.location for entry in photographs])


@cache
def _split_and_class(folder: str) -> tuple[str, str]:
    """The names of the two, in either order. Folders further down are the class's own business."""
    first, second, *_ = [*folder.split("/"), ""]
    if meaning_of(first, SPLIT_WORDS):
        return first, second
    return second if meaning_of(second, SPLIT_WORDS) else "", first
