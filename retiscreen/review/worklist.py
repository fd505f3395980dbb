"""The patients in order of urgency, as a table and as a page."""

from collections.abc import Mapping, Sequence

import pandas as pd

from retiscreen.io.files import Files
from retiscreen.io.predictions import PAGE, PATIENTS
from retiscreen.io.tables import sheet_bytes
from retiscreen.review.page import review_page
from retiscreen.review.visits import decide_over_visits, is_earlier


class Worklist:
    def __init__(self, photographs: pd.DataFrame) -> None:
        """Rows of predictions.csv from `with_absent`, with `patient`, `eye` and the `threshold` for patients.

        Those of `score` also have the time at which they were `scored`, the number of their `run`, and
        `is_reused` where an earlier photograph of the patient had the same file name.
        """
        rows = photographs.assign(
            scored=photographs.get("scored", ""),
            run=pd.to_numeric(photographs.get("run", 0)),
            is_reused=photographs.get("is_reused", pd.Series(False, photographs.index)).astype(bool),
            threshold=photographs["threshold"].astype(float),
            probability=photographs["probability"].map(_exact),
        )
        self._photographs = rows.assign(is_earlier=is_earlier(rows))
        self.patients = decide_over_visits(self._photographs)
        if "scored" in photographs:
            latest = rows.sort_values("scored").groupby("patient")["scored"].last()
            self.patients["scored"] = self.patients["patient"].map(latest)

    def files(self, files: Files, models: Mapping[str, Sequence[str]]) -> dict[str, bytes]:
        """`models` are the versions that scored the rows, each with its cautions."""
        page = review_page(self.patients, self._photographs, files, models)
        return {PATIENTS: sheet_bytes(self.patients), PAGE: page}


def _exact(cell: str | float) -> float:
    """pandas reads text to a last digit that may differ, and a probability can be the threshold itself."""
    return float("nan" if cell == "" else cell)
