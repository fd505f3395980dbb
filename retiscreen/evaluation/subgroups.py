"""Figures by the value of a column."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from retiscreen.errors import RetiscreenError, some_of
from retiscreen.evaluation.figures import Subgroup
from retiscreen.io.sheets import EXTRA
from retiscreen.reporting.disclosure import large_enough

MAX_SUBGROUPS = 20
_OWN_COLUMNS = ("grade", "eye", "table")


def subgroup_columns(rows: pd.DataFrame) -> dict[str, str]:
    """The columns of `rows` that can make subgroups, by their titles."""
    extra = {str(column).removeprefix(EXTRA): str(column) for column in rows if str(column).startswith(EXTRA)}
    return extra | dict(zip(_OWN_COLUMNS, _OWN_COLUMNS, strict=True))


def check_named(rows: pd.DataFrame, named: Collection[str]) -> None:
    titles = {title.lower() for title in subgroup_columns(rows)}
    if unknown := [name for name in named if name.lower() not in titles]:
        raise RetiscreenError(f"subgroups were asked for {some_of(unknown)}, which no label table has as a column")


def groups_by(values: pd.Series) -> dict[str, pd.Index]:
    """By value, or by quartile for a number such as age. A column of free text gives none."""
    values = values.astype("string").fillna("")
    if values.nunique() <= MAX_SUBGROUPS:
        groups = {str(value) or "not given": own.index for value, own in values.groupby(values)}
        return groups if len(groups) > 1 else {}
    numbers = pd.to_numeric(values.astype(object), errors="coerce").replace([np.inf, -np.inf], np.nan)
    if numbers.notna().sum() < 0.9 * (values != "").sum():
        return {}
    # The lowest and the highest value are each one patient's, so the outer groups have open ends.
    edges = [-np.inf, *np.unique(numbers.quantile([0.25, 0.5, 0.75])), np.inf]
    by_quartile = numbers.groupby(pd.cut(numbers, edges), observed=True)
    return {_span(span): own.index for span, own in by_quartile}


def _span(span: pd.Interval) -> str:
    over = f"over {span.left:g}" if np.isfinite(span.left) else ""
    up_to = f"up to {span.right:g}" if np.isfinite(span.right) else ""
    return ", ".join(filter(None, (over, up_to)))


def disclosable(subgroups: list[Subgroup], named: Collection[str], patients: int) -> list[Subgroup]:
    """Those that may leave the workspace: of a column that the user named, and large enough."""
    wanted = {name.lower() for name in named}
    shown = []
    for column in dict.fromkeys(group.column for group in subgroups if group.column.lower() in wanted):
        groups = {group.value: group for group in subgroups if group.column == column}
        large = large_enough({value: group.patients for value, group in groups.items()}, patients)
        shown += [group for value, group in groups.items() if value in large]
    return shown
