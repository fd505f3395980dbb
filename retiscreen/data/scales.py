"""What a table's grades mean, and asking where they could mean two things."""

import re
from collections.abc import Sequence

import pandas as pd

from retiscreen.data import layouts
from retiscreen.data.layouts import NOT_REFERABLE, REFERABLE, SCALES, UNGRADABLE
from retiscreen.data.settings import option
from retiscreen.errors import RetiscreenError
from retiscreen.io.sheets import EXTRA, Sheet, Words, meanings_of, plain, word_of

_NUMBER = re.compile(rf"{layouts.NUMBERED}(\d)")
_BY_MEANING = {
    "grade": {str(grade): str(grade) for grade in range(5)},
    "referable": {REFERABLE: "True", NOT_REFERABLE: "False"},
    "gradable": {UNGRADABLE: "False"},
}


def grade_words(cells: pd.Series, scale: str | None) -> Words:
    """`None` is grade 0 among grades in words. Among numbers it only says that the cell is empty."""
    words = SCALES[scale or "icdr"]
    in_words = cells.drop_duplicates().str.contains("mild|moderate|severe|prolif|pdr", case=False).any()
    return {**words, "0": f"{words['0']}|none"} if in_words and "0" in words else words


def read_grades(sheet: Sheet, scale: str | None) -> pd.Series:
    """What each row's `grade` cell means: a grade, or one of the other meanings in `SCALES`."""
    title = plain(sheet.titles["grade"])
    if re.fullmatch(layouts.OTHER_SCALES, title):
        raise RetiscreenError(f"{sheet.name}: {sheet.titles['grade']!r} is not the international scale: name another")
    words = grade_words(sheet.cells["grade"], scale)
    remedy = f": correct it, or if these say only whether to refer, add {option('scale', 'referable')}"
    meanings = sheet.in_words("grade", words, "" if scale else remedy)
    if title == layouts.FIVE_IS_LASER:
        return meanings.mask(sheet.cells["grade"].map(word_of) == "5", "")
    return meanings


def read_referrals(sheet: Sheet, meanings: pd.Series) -> pd.Series:
    """Fill the rows that have no grade from a `referable` column, if all its words are known."""
    referrals = meanings_of(sheet.cells["referable"], SCALES["referable"])
    return meanings if referrals.isna().any() else meanings.mask(meanings == "", referrals)


def label_columns(meanings: pd.Series) -> pd.DataFrame:
    """`grade`, `referable` and `gradable`, as text for `with_typed_labels`."""
    return pd.DataFrame({column: meanings.map(values).fillna("") for column, values in _BY_MEANING.items()})


def check_scale(sheets: Sequence[Sheet], name: str, lists_every_class: bool = False) -> None:
    """Stop unless the grades are plainly on the international scale. Class folders list every class of theirs."""
    titles = {plain(sheet.titles["grade"]) for sheet in sheets}
    cells = pd.concat([sheet.cells for sheet in sheets])
    matches = [_NUMBER.fullmatch(word_of(cell)) for cell in cells["grade"].unique()]
    numbers = {int(match[1]) for match in matches if match}
    icdr = f"if they are international grades, add {option('scale', 'icdr')}"
    messidor = f"add {option('scale', 'messidor')}, which takes 2 and 3 as referable and gives no grade"

    has_its_title = layouts.MESSIDOR_TITLE in {plain(title.removeprefix(EXTRA)) for title in cells.columns}
    has_its_names = cells["image"].str.contains(layouts.MESSIDOR_NAME).all() and 4 not in numbers
    if has_its_title or has_its_names:
        raise RetiscreenError(
            f"{name} looks like Messidor-1, whose 0 to 3 are a scale of its own: {messidor}; or {icdr}"
        )
    if numbers - {5} == {0, 1} or (numbers == {1} and titles != {"grade"}):
        raise RetiscreenError(
            f"{name} has only 0 and 1 for grades: if 1 means referable, add {option('scale', 'referable')}; {icdr}"
        )
    if {1, 5} <= numbers and 0 not in numbers:
        raise RetiscreenError(f"{name} has grades from 1 to 5: renumber them from 0; or {icdr}, where 5 is ungradable")
    if lists_every_class and numbers in ({0, 1, 2}, {0, 1, 2, 3}, {1, 2, 3, 4}):
        span = f"{min(numbers)} to {max(numbers)}"
        raise RetiscreenError(f"{name} has classes {span}, not 0 to 4: {icdr}; for Messidor-1, {messidor}")
