"""Telling Prefect of runs that died. A killed process cannot, and Prefect would show it as Running for ever.

Each run holds a lock in the workspace, which the operating system frees however the process ends.
"""

from contextlib import suppress
from pathlib import Path
from uuid import UUID

import httpx
from filelock import FileLock, Timeout
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas import StateType
from prefect.client.schemas.filters import FlowRunFilter, WorkPoolFilter
from prefect.exceptions import ObjectNotFound
from prefect.states import Cancelled, Crashed

_FOLDER = "runs"
_DIED = "Its process ended without a word, as after a kill or a power cut. The next run goes on from where it was."
_held: list[object] = []  # to the end of the process, since Prefect reports a run's state after the flow returns


def register(scratch: Path, run: UUID) -> None:
    mark = scratch / _FOLDER / f"{run}.run"
    if not mark.exists():
        mark.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(mark.with_suffix(".lock"))
        lock.acquire()
        _held.append(lock)
        mark.touch()


def report_dead(scratch: Path) -> None:
    """A run that this server does not know, or cannot be told of now, is left for another time."""
    for mark in (scratch / _FOLDER).glob("*.run"):
        with suppress(Timeout, OSError, ObjectNotFound, httpx.HTTPError):
            with FileLock(mark.with_suffix(".lock"), blocking=False), get_client(sync_client=True) as client:
                _end(client, UUID(mark.stem))
            mark.unlink(missing_ok=True)
            mark.with_suffix(".lock").unlink(missing_ok=True)


def report_never_started(client: SyncPrefectClient, pool: str) -> None:
    """For use before the pool's worker starts: these runs were taken by an earlier one, which died."""
    pending = FlowRunFilter.model_validate({"state": {"type": {"any_": [StateType.PENDING]}}})
    in_pool = WorkPoolFilter.model_validate({"name": {"any_": [pool]}})
    for run in client.read_flow_runs(flow_run_filter=pending, work_pool_filter=in_pool):
        _end(client, run.id)


def _end(client: SyncPrefectClient, run: UUID) -> None:
    state = client.read_flow_run(run).state
    if state is None or state.is_final() or state.is_scheduled():
        return
    ending = Cancelled if state.is_cancelling() else Crashed
    for task in client.read_task_runs(flow_run_filter=FlowRunFilter.model_validate({"id": {"any_": [run]}})):
        if task.state and not task.state.is_final():
            client.set_task_run_state(task.id, ending(message=_DIED), force=True)
    client.set_flow_run_state(run, ending(message=_DIED), force=True)
