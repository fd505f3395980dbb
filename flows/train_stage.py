"""Sending the train stage to another work pool, whose workers see the same workspace folder."""

import time
from contextlib import suppress
from typing import cast
from uuid import UUID

import httpx
from prefect import flow, get_client
from prefect.client.schemas import FlowRun
from prefect.deployments import run_deployment
from prefect.states import Cancelling, State

from components.workspace.folder import Workspace
from components.workspace.pipeline import Result
from components.workspace.stage import run_stage
from flows.runtime.logs import relayed_logs
from flows.runtime.tasks import Runner
from retiscreen.errors import RetiscreenError
from retiscreen.progress import log

_SECONDS_BETWEEN_LOOKS = 2


@flow(name="train-stage")
def train_stage(workspace: str, loan: str) -> None:
    """Train for the train-flow that lent its workspace. That flow records the stage."""
    here = Workspace.open(workspace)
    with here.locks.borrowed(loan), relayed_logs():
        run_stage(here, "train")


def sent_to(deployment: str) -> Runner:
    def send(workspace: Workspace, stage: str) -> Result:
        parameters = {"workspace": str(workspace.root), "loan": workspace.locks.lend()}
        child = cast(FlowRun, run_deployment(deployment, parameters=parameters, timeout=0))
        log.info("Training as flow run %s of %s", child.name, deployment)
        # run_deployment neither raises for a failed run nor stops one that is no longer waited for.
        end = _wait_or_cancel(child.id)
        if not end.is_completed():
            raise RetiscreenError(f"training on {deployment} ended as {end.name}: {end.message}")
        return workspace.pipeline.stage(stage).result(workspace.results)

    return send


def _wait_or_cancel(run: UUID) -> State[None]:
    with get_client(sync_client=True) as client:
        try:
            while True:
                # Training outlasts a restart of the server.
                with suppress(httpx.TransportError):
                    if (state := client.read_flow_run(run).state) and state.is_final():
                        return state
                time.sleep(_SECONDS_BETWEEN_LOOKS)
        except BaseException:
            client.set_flow_run_state(run, Cancelling(message="The parent run was stopped"))
            raise
