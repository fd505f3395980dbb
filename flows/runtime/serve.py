"""Bringing up all that unattended runs need: a server, the work pools, the deployments and a worker."""

import json
import os
import signal
import subprocess
from pathlib import Path

import psutil

from components.workspace.folder import Workspace
from components.workspace.migration import is_current, migrate
from components.workspace.params import read_yaml
from flows.runtime.server import NO_CALLS_HOME, PREFECT, Server
from flows.runtime.supervisor import supervised
from retiscreen.errors import RetiscreenError
from retiscreen.progress import log

POOL, GPU_POOL = "retiscreen", "retiscreen-gpu"
_SECONDS_TO_SAVE = 50


def serve(workspace: Workspace, port: int, gpu_pool: bool, job_template: Path | None) -> None:
    """Runs until it is stopped. A server that Prefect is already set up to use is used."""
    os.environ.update(NO_CALLS_HOME | dict(os.environ))
    from prefect.settings import PREFECT_API_URL, temporary_settings

    with workspace.locks.holding("server.lock"):
        if not is_current(workspace):
            with workspace.locks.run():
                migrate(workspace)
        server = None if PREFECT_API_URL.value() else Server.start(workspace.scratch / "server", port, ui=True)
        url = server.url if server else PREFECT_API_URL.value()
        os.environ["PREFECT_API_URL"] = url
        if server:
            server.wait()
        with temporary_settings({PREFECT_API_URL: url}):
            _deploy(workspace, gpu_pool or job_template is not None, job_template)
        os.chdir(workspace.root)
        worker = supervised([*PREFECT, "worker", "start", "--pool", POOL, "--type", "process"], os.environ, None)
        log.info("Serving %s%s", workspace.root, f". In another shell: export PREFECT_API_URL={url}" if server else "")
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            raise RetiscreenError(f"the worker stopped with status {worker.wait()}")
        except KeyboardInterrupt:
            runs = [run for program in psutil.Process(worker.pid).children() for run in program.children()]
            worker.terminate()
            psutil.wait_procs(runs, _SECONDS_TO_SAVE)


def _deploy(workspace: Workspace, on_gpu_pool: bool, job_template: Path | None) -> None:
    from prefect import get_client
    from prefect.client.schemas.actions import WorkPoolCreate
    from prefect.workers.process import ProcessWorker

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
            child = client.create_flow_from_name("train-stage")
            client.create_deployment(child, "gpu", work_pool_name=GPU_POOL, entrypoint="flows.train_stage.train_stage")
            for name in ("default", "kubernetes"):
                deployment = client.read_deployment_by_name(f"train-flow/{name}")
                for schedule in deployment.schedules:
                    client.update_deployment_schedule(deployment.id, schedule.id, active=name == "kubernetes")
