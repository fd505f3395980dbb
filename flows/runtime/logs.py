"""Sending the model package's log to Prefect."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from prefect import get_run_logger
from prefect.context import TaskRunContext

from retiscreen.progress import logging_to


class _Relay(logging.Handler):
    """To the task that is running, or else to the flow."""

    def __init__(self) -> None:
        super().__init__()
        self._flow = get_run_logger()

    def emit(self, record: logging.LogRecord) -> None:
        (get_run_logger() if TaskRunContext.get() else self._flow).log(record.levelno, "%s", record.getMessage())


@contextmanager
def relayed_logs() -> Iterator[None]:
    with logging_to(_Relay()):
        yield
