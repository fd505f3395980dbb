"""Progress with time left: a bar on a terminal, and a log line now and then, which reaches Prefect too."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

T = TypeVar("T")
_SECONDS_BETWEEN_LINES = 20

console = Console(stderr=True, soft_wrap=True, markup=False, highlight=False, emoji=False)
log = logging.getLogger("retiscreen")


@contextmanager
def logging_to(handler: logging.Handler) -> Iterator[None]:
    """And not to the root logger, whose handlers would say each line again."""
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.propagate = not log.handlers


def track(items: Iterable[T], total: int, what: str) -> Iterator[T]:
    if console.is_terminal:
        with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console, transient=True) as bar:
            yield from bar.track(items, total=total, description=what)
        return
    start = said = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        now = time.monotonic()
        if now - said > _SECONDS_BETWEEN_LINES:
            said = now
            left = timedelta(seconds=round((now - start) / done * (total - done)))
            log.info(f"{what}: %s of %s, %s left", f"{done:,}", f"{total:,}", left)
