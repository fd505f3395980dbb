"""What every flow's runs have in common."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import wraps
from pathlib import Path
from typing import ParamSpec
from uuid import UUID

import httpx
from prefect import Flow, flow, get_client
from prefect.exceptions import TerminationSignal
from prefect.runtime import flow_run
from prefect.states import Cancelled, State

from components.workspace.folder import Workspace
from components.workspace.held_back import WHY, is_held_back
from components.workspace.locks import Busy
from flows.runtime import liveness
from flows.runtime.logs import relayed_logs

P = ParamSpec("P")


def workspace_flow(name: str) -> Callable[[Callable[P, State[None]]], Flow[P, State[None]]]:
    """A flow with a parameter `workspace`. A run is named after that, and is cancelled if another is at work there.

    Prefect's own concurrency limits are not used: a slot outlives a killed run, and a run that cannot renew its slot
    while the server is away is stopped.
    """

    def decorate(function: Callable[P, State[None]]) -> Flow[P, State[None]]:
        @wraps(function)
        def run(*arguments: P.args, **named: P.kwargs) -> State[None]:
            scratch = Workspace.open(workspace_folder()).scratch
            liveness.report_dead(scratch)
            liveness.register(scratch, UUID(flow_run.id))
            try:
                with relayed_logs(workspace_folder()):
                    state = function(*arguments, **named)
                return state.model_copy(update={"message": WHY}) if is_held_back(workspace_folder()) else state
            except Busy as error:
                return Cancelled(message=str(error))
            except TerminationSignal:
                # If the signal comes before Prefect's word of its purpose, Prefect would call the run crashed.
                if not _is_being_cancelled():
                    raise
                return Cancelled(message="It was cancelled. The next run goes on from where it was.")

        return flow(name=name, flow_run_name=_run_name)(run)

    return decorate


def _is_being_cancelled() -> bool:
    with suppress(httpx.HTTPError), get_client(sync_client=True) as client:
        state = client.read_flow_run(UUID(flow_run.id)).state
        return state is not None and state.is_cancelling()
    return False


def workspace_folder() -> Path:
    """That of the flow run in progress."""
    return Path(flow_run.parameters.get("workspace", "."))


def _run_name() -> str:
    return f"{workspace_folder().resolve().name} {datetime.now(UTC):%Y-%m-%d %H:%M} UTC"
