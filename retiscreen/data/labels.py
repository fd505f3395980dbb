"""The label table."""

import pandas as pd

from retiscreen.io.sheets import in_words, read_sheet, without_placeholders
from retiscreen.io.splits import SPLIT_WORDS

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")

_NAMES = {
    "image": ("image", "idcode", "imagename", "imageid", "imagepath", "filename", "file"),
    "grade": ("grade", "level", "diagnosis", "retinopathygrade", "adjudicateddrgrade", "drgrade"),
    "patient": ("patient", "patientid"),
    "eye": ("eye", "laterality"),
    "split": ("split",),
}
COLUMNS = list(_NAMES)
_WORDS = {
    "grade": {f"{grade}{tail}": str(grade) for grade in range(5) for tail in ("", ".0", ",0", ".00", ",00")},
    "eye": dict.fromkeys(("left", "l", "os"), "left") | dict.fromkeys(("right", "r", "od"), "right"),
    "split": SPLIT_WORDS,
}


def read_labels(data: bytes, name: str) -> pd.DataFrame:
    """`COLUMNS` and the extra columns, all as text, indexed by row number. An empty grade means ungraded."""
    table = read_sheet(data, name, _NAMES, needed=("image", "grade"))
    table["patient"] = without_placeholders(table["patient"])
    for column, words in _WORDS.items():
        table[column] = in_words(table[column], words, name)
    return table
