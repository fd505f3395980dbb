"""The gate for what leaves a workspace by git, Prefect or a bundle: no cell of a table, and no small group."""

import logging
import re
from collections.abc import Iterable, Mapping
from typing import TypeVar

from retiscreen.errors import Names

K = TypeVar("K")
MIN_PATIENTS = 10
WITHHELD = "[withheld]"
_QUANTITY = re.compile(r"\d{1,3}(,\d{3})*|\d+:\d\d:\d\d")  # a count or a duration, as log lines write them


def are_few(patients: Iterable[str], are_synthetic: Iterable[bool]) -> bool:
    """Whether figures of these cases would describe only a few patients. Drawn eyes are no one's."""
    return len(set(patients)) < MIN_PATIENTS and not all(are_synthetic)


def large_enough(patients: Mapping[K, int], in_all: int) -> set[K]:
    """The groups of one column that may go out, from the patients in each and in the whole.

    If those left out are few, their figures would follow from the total, so the smallest other group goes too.
    """
    shown = sorted((group for group in patients if patients[group] >= MIN_PATIENTS), key=patients.__getitem__)
    hidden = sum(count for count in patients.values() if count < MIN_PATIENTS)
    hidden = max(hidden, in_all - sum(patients[group] for group in shown))
    return set(shown[1:] if 0 < hidden < MIN_PATIENTS else shown)


def without_cells(record: logging.LogRecord) -> str:
    """A log line with only the numbers among its arguments. The rest may be names from a table."""
    arguments = record.args if isinstance(record.args, tuple) else ()
    shown = tuple(argument if _is_quantity(argument) else WITHHELD for argument in arguments)
    return str(record.msg) % shown if shown else str(record.msg)


def without_figures(record: logging.LogRecord) -> str:
    """A log line that has only counts and names among its arguments, or else its bare wording."""
    arguments = record.args if isinstance(record.args, tuple) else ()
    if all(isinstance(argument, int | str) for argument in arguments):
        return record.getMessage()
    return re.sub(r"%[.\d]*[dfs]", WITHHELD, str(record.msg))


def _is_quantity(argument: object) -> bool:
    if isinstance(argument, Names):
        return False
    return isinstance(argument, int | float) or _QUANTITY.fullmatch(str(argument)) is not None
