"""Sending the stages that run a network to another work pool, whose workers see the same workspace folder."""

import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial
from typing import TypeVar, cast
from uuid import UUID

import httpx
from prefect import get_client
from prefect.client.schemas import FlowRun
from prefect.deployments import run_deployment
from prefect.exceptions import ObjectNotFound
from prefect.states import Cancelling, Completed, State

from components.fingerprint import is_due
from components.workspace import machine
from components.workspace.folder import Workspace
from components.workspace.gpus import SCORING_STAGES
from components.workspace.pipeline import Placement, Result
from components.workspace.stage import run_stage
from flows.runtime.logs import cells_withheld
from flows.runtime.runs import workspace_flow
from flows.runtime.tasks import Runner
from retiscreen.errors import RetiscreenError
from retiscreen.progress import log

T = TypeVar("T")
_SECONDS_BETWEEN_LOOKS = 2
_CHECKS = "checks"


@workspace_flow("train-stage")
def train_stage(workspace: str, loan: str, stage: str = "train") -> State[None]:
    """Run a stage for the train-flow that lent its workspace, which records it. `checks` asks if training could run."""
    here = Workspace.open(workspace)
    with here.locks.borrowed(loan):
        if stage == _CHECKS:
            machine.check_for(here, "train")
        else:
            with cells_withheld(here.scratch) if here.pipeline.stage(stage).quotes_tables else nullcontext():
                run_stage(here, stage)
    return Completed()


def sent_to(deployment: str, scoring_too: bool) -> dict[str, Runner]:
    """Runners for the first stage, for `train`, and perhaps for each stage that scores."""
    try:
        with get_client(sync_client=True) as client:
            _patiently(lambda: client.read_deployment_by_name(deployment))
    except ObjectNotFound:
        raise RetiscreenError(f"there is no deployment {deployment}: start `retiscreen serve --gpu-pool`") from None

    def check_both_machines(workspace: Workspace, stage: str) -> Result:
        stamps = run_stage(workspace, stage, [Placement.ELSEWHERE])
        if is_due(workspace, workspace.pipeline.stage("train")):
            _run_there(deployment, workspace, _CHECKS)
        return stamps

    def send(workspace: Workspace, stage: str) -> Result:
        _run_there(deployment, workspace, stage)
        return workspace.pipeline.stage(stage).result(workspace.results)

    sent = ("train", *SCORING_STAGES) if scoring_too else ("train",)
    return {"fingerprint": check_both_machines, **dict.fromkeys(sent, send)}


def _run_there(deployment: str, workspace: Workspace, stage: str) -> None:
    loan = workspace.locks.lend()
    parameters = {"workspace": str(workspace.root), "loan": loan, "stage": stage}
    variables = {"gpus": 1} if stage in SCORING_STAGES else None  # for Kubernetes: scoring uses no more
    start = partial(
        run_deployment, deployment, parameters=parameters, job_variables=variables, timeout=0, idempotency_key=loan
    )
    child = cast(FlowRun, _patiently(start))
    log.info("%s: sent to %s, as flow run %s", stage, deployment, child.id)
    # run_deployment neither raises for a failed run nor stops one that is no longer waited for.
    end = wait_or_cancel(child.id)
    if not end.is_completed():
        raise RetiscreenError(f"{stage} on {deployment} ended as {end.name}: {end.message}")


def wait_or_cancel(run: UUID) -> State[None]:
    """Its last state. It is cancelled if this process is told to stop meanwhile."""
    with get_client(sync_client=True) as client:
        try:
            while True:
                state = _patiently(lambda: client.read_flow_run(run).state)
                if state and state.is_final():
                    return state
                time.sleep(_SECONDS_BETWEEN_LOOKS)
        except BaseException:
            with suppress(httpx.HTTPError, ObjectNotFound):
                client.set_flow_run_state(run, Cancelling(message="The parent run was stopped"))
            raise


def _patiently(request: Callable[[], T]) -> T:
    """Training outlasts a server that is away, overloaded or at fault."""
    while True:
        try:
            return request()
        except httpx.HTTPStatusError as error:
            if error.response.is_client_error and error.response.status_code not in (408, 429):
                raise
        except httpx.TransportError:
            pass
        time.sleep(_SECONDS_BETWEEN_LOOKS)
