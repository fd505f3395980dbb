"""What a model's data is made of, for its report and its card."""

from typing import NamedTuple

import pandas as pd

from retiscreen.data.grades import GRADES, is_referable
from retiscreen.reporting.disclosure import MIN_PATIENTS

TITLES = ["Source", "Split", "Images", "Patients", "Referable", *(f"Grade {grade}" for grade in range(GRADES))]
_SPLITS = {"train": "training", "val": "validation", "test": "test"}


class Source(NamedTuple):
    """One label table's usable images in one split."""

    table: str
    split: str
    rows: pd.DataFrame

    def exact(self) -> list[str]:
        counts = [len(self.rows), self.rows["patient"].nunique(), *map(len, self._groups())]
        return [self.table, self.split, *(f"{count:,}" for count in counts)]

    def disclosable(self) -> list[str]:
        """To the nearest ten, so that a group too small to be told does not follow from the others."""

        def told(count: int, rows: pd.DataFrame) -> str:
            return f"{round(count, -1):,}" if rows["patient"].nunique() >= MIN_PATIENTS else "few or none"

        whole = [told(count, self.rows) for count in (len(self.rows), self.rows["patient"].nunique())]
        return [self.table, self.split, *whole, *(told(len(rows), rows) for rows in self._groups())]

    def _groups(self) -> list[pd.DataFrame]:
        by_grade = (self.rows[(self.rows["grade"] == grade).fillna(False)] for grade in range(GRADES))
        return [self.rows[is_referable(self.rows)], *by_grade]


def sources_of(rows: pd.DataFrame) -> list[Source]:
    usable = rows[rows["status"] == "ok"]
    return [
        Source(str(table), title, own[own["split"] == split])
        for table, own in usable.groupby("table", sort=False)
        for split, title in _SPLITS.items()
        if (own["split"] == split).any()
    ]
