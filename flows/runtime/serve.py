"""Bringing up all that unattended runs need: a server, the work pools, the deployments and a worker."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

from components.workspace.folder import Workspace
from components.workspace.migration import is_current, migrate
from flows.runtime.server import NO_CALLS_HOME, PREFECT, Server
from flows.runtime.supervisor import supervised
from retiscreen.errors import RetiscreenError
from retiscreen.progress import log

_SECONDS_TO_SAVE, _SECONDS_BETWEEN_LOOKS = 50, 5


def serve(workspace: Workspace, port: int, gpu_pool: bool, job_template: Path | None) -> None:
    """Runs until it is stopped. A server that Prefect is already set up to use is used."""
    # Prefect reads its settings when it is first imported.
    os.environ.update(NO_CALLS_HOME | dict(os.environ))
    from prefect.settings import PREFECT_API_URL, temporary_settings

    from flows.runtime.deploy import POOL, deploy

    with workspace.locks.holding("server.lock"):
        if not is_current(workspace):
            with workspace.locks.run():
                migrate(workspace)
        server = None if PREFECT_API_URL.value() else _started(workspace, port)
        url = server.url if server else PREFECT_API_URL.value()
        os.environ["PREFECT_API_URL"] = url
        with temporary_settings({PREFECT_API_URL: url}):
            deploy(workspace, gpu_pool or job_template is not None, job_template)
            os.chdir(workspace.root)
            worker = supervised([*PREFECT, "worker", "start", "--pool", POOL, "--type", "process"], os.environ, None)
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            hint = f". In another shell: export PREFECT_API_URL={url}" if server else ""
            try:
                log.info("Serving %s%s", workspace.root, hint)
                _watch(workspace, server, worker)
            except KeyboardInterrupt:
                runs = [run for program in psutil.Process(worker.pid).children() for run in program.children()]
                worker.terminate()
                psutil.wait_procs(runs, _SECONDS_TO_SAVE)


def _started(workspace: Workspace, port: int) -> Server:
    server = Server.start(workspace.scratch / "server", port, ui=True)
    server.wait()
    return server


def _watch(workspace: Workspace, server: Server | None, worker: "subprocess.Popen[bytes]") -> None:
    from flows.runtime.liveness import report_dead

    while worker.returncode is None:
        if server and server.process.poll() is not None:
            log.warning("Prefect's server stopped. It is being started again, and runs go on meanwhile")
            server = _started(workspace, server.port)
        report_dead(workspace.scratch)
        with suppress(subprocess.TimeoutExpired):
            worker.wait(_SECONDS_BETWEEN_LOOKS)
    raise RetiscreenError(f"the worker stopped with status {worker.returncode}")
