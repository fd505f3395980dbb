"""Sending the model package's log to Prefect, without what it quotes from the user's tables."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from prefect import get_run_logger
from prefect.context import TaskRunContext

from components.workspace.held_back import is_held_back
from retiscreen.errors import RetiscreenError, Withheld
from retiscreen.progress import log, logging_to
from retiscreen.reporting.disclosure import without_cells, without_figures

PRIVATE_LOG = "private.log"


class _Relay(logging.Handler):
    """To the task that is running, or else to the flow."""

    def __init__(self, workspace: Path) -> None:
        super().__init__()
        self._workspace = workspace
        self._flow = get_run_logger()

    def emit(self, record: logging.LogRecord) -> None:
        logger = get_run_logger() if TaskRunContext.get() else self._flow
        logger.log(record.levelno, "%s", self._disclosable(record))

    def _disclosable(self, record: logging.LogRecord) -> str:
        if any(isinstance(handler, _PrivateLog) for handler in log.handlers):
            return without_cells(record)
        return without_figures(record) if is_held_back(self._workspace) else record.getMessage()


class _PrivateLog(logging.FileHandler):
    def __init__(self, scratch: Path) -> None:
        super().__init__(scratch / PRIVATE_LOG, encoding="utf-8", errors="backslashreplace")
        self.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
        self.setLevel(logging.WARNING)


@contextmanager
def relayed_logs(workspace: Path) -> Iterator[None]:
    with logging_to(_Relay(workspace)):
        yield


@contextmanager
def cells_withheld(scratch: Path) -> Iterator[None]:
    """Meanwhile, warnings and errors go whole to a log in the workspace, and Prefect gets only their numbers."""
    with closing(_PrivateLog(scratch)) as private, logging_to(private):
        try:
            yield
        except Exception as error:  # Any error may quote a cell.
            cause = str(error) if isinstance(error, RetiscreenError | OSError) else traceback.format_exc()
            private.handle(logging.makeLogRecord({"msg": cause}))
            where = f"the cause may quote your tables, so it is in {private.baseFilename} and not here"
            raise Withheld(f"the stage stopped: {where}", cause) from None
