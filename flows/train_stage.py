"""Sending the train stage to another work pool, whose workers see the same workspace folder."""

import time
from contextlib import suppress
from uuid import UUID

import httpx
from prefect import flow, get_client
from prefect.deployments import run_deployment
from prefect.states import Cancelling, State

from components.train import train
from components.workspace.folder import Workspace
from components.workspace.results import Crops, Training
from components.workspace.stage import Component
from flows.runtime.logs import relayed_logs
from retiscreen.errors import RetiscreenError
from retiscreen.progress import log
from retiscreen.training.settings import TrainSettings

_SECONDS_BETWEEN_LOOKS = 2


@flow(name="train-stage")
def train_stage(workspace: str, loan: str) -> None:
    """Train for the train-flow that lent its workspace. That flow records the stage."""
    here = Workspace.open(workspace)
    with here.borrowed(loan), relayed_logs():
        train.run_alone(here)


def trained_by(deployment: str) -> Component[[TrainSettings, Crops], Training]:
    def send(workspace: Workspace, settings: TrainSettings, crops: Crops) -> Training:
        child = run_deployment(
            deployment, parameters={"workspace": str(workspace.root), "loan": workspace.lend()}, timeout=0
        )
        log.info("Training as flow run %s of %s", child.name, deployment)  # type: ignore[union-attr]
        # run_deployment neither raises for a failed run nor stops one that is no longer waited for.
        if not (end := _wait_or_cancel(child.id)).is_completed():  # type: ignore[union-attr]
            raise RetiscreenError(f"training on {deployment} ended as {end.name}: {end.message}")
        return Training(workspace.results)

    return train.done_by(send)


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
