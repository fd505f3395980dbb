"""A workspace's work pools and deployments, on the server that Prefect is set up to use."""

import json
import subprocess
from contextlib import suppress
from pathlib import Path

from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentUpdate, WorkPoolCreate
from prefect.client.schemas.filters import WorkPoolFilter
from prefect.exceptions import ObjectNotFound
from prefect.workers.process import ProcessWorker

from components.workspace.folder import Workspace
from components.workspace.params import read_yaml
from flows.runtime.liveness import report_never_started
from flows.runtime.server import PREFECT
from retiscreen.errors import RetiscreenError

POOL, GPU_POOL = "retiscreen", "retiscreen-gpu"
_ENTRYPOINTS = ("flows.train.train_flow", "flows.score.score_flow", "flows.oct.oct_flow")


def deploy(workspace: Workspace, on_gpu_pool: bool, job_template: Path | None) -> None:
    process = {"type": "process", "base_job_template": ProcessWorker.get_default_base_job_template()}
    pools = {POOL: process} | ({GPU_POOL: process} if on_gpu_pool else {})
    if job_template:
        pools[GPU_POOL] = {"type": "kubernetes", "base_job_template": json.loads(job_template.read_bytes())}
    names = [deployment["name"] for deployment in read_yaml(workspace.root / "prefect.yaml")["deployments"]]
    if on_gpu_pool and "kubernetes" not in names:
        raise RetiscreenError("prefect.yaml has no `kubernetes` deployment: copy it from a new workspace")
    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise RetiscreenError(f"Prefect's server cannot be reached at {client.api_url}: {error}")
        # `prefect work-pool create` would make the server fetch the template from the internet.
        for name, pool in pools.items():
            client.create_work_pool(WorkPoolCreate(name=name, **pool), overwrite=True)  # type: ignore[arg-type]
        done = subprocess.run(
            [*PREFECT, "--no-prompt", "deploy", "--all"], cwd=workspace.root, capture_output=True, text=True
        )
        if done.returncode:
            raise RetiscreenError(f"prefect deploy: {(done.stdout + done.stderr).strip().splitlines()[-1]}")
        if on_gpu_pool:
            _send_training_to_gpu_pool(client)
        _adjust(client)
        report_never_started(client, POOL)


def _send_training_to_gpu_pool(client: SyncPrefectClient) -> None:
    child = client.create_flow_from_name("train-stage")
    client.create_deployment(child, "gpu", work_pool_name=GPU_POOL, entrypoint="flows.train_stage.train_stage")
    for name in ("default", "kubernetes"):
        deployment = client.read_deployment_by_name(f"train-flow/{name}")
        for schedule in deployment.schedules:
            client.update_deployment_schedule(deployment.id, schedule.id, active=name == "kubernetes")
    client.resume_deployment(deployment.id)


def _adjust(client: SyncPrefectClient) -> None:
    """Lift the concurrency limits that an older prefect.yaml sets, and pause what has nowhere to train."""
    in_pool = WorkPoolFilter.model_validate({"name": {"any_": [POOL]}})
    for deployment in client.read_deployments(work_pool_filter=in_pool):
        if deployment.entrypoint not in _ENTRYPOINTS:
            continue
        if deployment.global_concurrency_limit:
            client.update_deployment(deployment.id, DeploymentUpdate(concurrency_limit=None))
        train_on = deployment.parameters.get("train_on")
        if train_on and not _exists(client, train_on):
            client.pause_deployment(deployment.id)


def _exists(client: SyncPrefectClient, deployment: str) -> bool:
    with suppress(ObjectNotFound):
        client.read_deployment_by_name(deployment)
        return True
    return False
