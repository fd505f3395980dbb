"""A model against the reports of volumes that it was not trained on. No mask is needed."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from retiscreen.oct.cases import Case
from retiscreen.oct.predictor import Fluid
from retiscreen.reporting import metrics

KEYS = ["volume", "bscan", "finding"]
"""Name a row, so that two models' rows can be paired. `bscan` is -1 where the report speaks of the whole volume."""
_TYPES = {"patient": str, "reported": bool, "score": float, "marked": bool, "measured": bool}
WHOLE_VOLUME = -1


def against_report(
    case: Case, findings: list[str], numbers: np.ndarray, fluid: Fluid, known: list[str]
) -> pd.DataFrame:
    """A row for each of `findings` in each reported B-scan or volume: is it `reported`, the model's `score`, has it
    `marked` any, and was anything there `measured`. A finding that is not `known` to the model is never marked."""
    rows = []
    for scope, within, reported in scopes(case, numbers):
        for at, finding in enumerate(findings):
            own = known.index(finding) if finding in known else None
            score = 0.0 if own is None else fluid.peaks[within, own].max()
            marked = own is not None and (fluid.mask[within] == own + 1).any()
            keys = case.source.name, WHOLE_VOLUME if scope is None else scope, finding
            rows.append((*keys, case.patient, at in reported, score, marked, fluid.gradable[within].any()))
    return _table(rows)


def scopes(case: Case, numbers: np.ndarray) -> Iterator[tuple[int | None, np.ndarray, set[int]]]:
    """Each reported B-scan's number, or None for the volume; which of `numbers` that is; and its findings."""
    for scope in dict.fromkeys(statement.bscan for statement in case.report):
        within = np.ones(len(numbers), bool) if scope is None else numbers == scope
        own = (statement.finding for statement in case.report if scope in (None, statement.bscan))
        yield scope, within, {finding for finding in own if finding is not None}


def joined(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    return _table([row for table in tables for row in table.itertuples(index=False)])


def as_cases(rows: pd.DataFrame) -> metrics.Cases:
    """For `metrics.figures` and `metrics.difference`. Fluid in what was not measured counts as missed."""
    return metrics.Cases(*(rows[name].to_numpy() for name in ("reported", "score", "marked", "patient")))


def _table(rows: Sequence[tuple[object, ...]]) -> pd.DataFrame:
    return pd.DataFrame(list(rows), columns=[*KEYS, *_TYPES]).astype(_TYPES)
