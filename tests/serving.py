"""A workspace that trains in seconds, and `retiscreen serve` around it."""

import os
import shutil
import time
from contextlib import contextmanager

import httpx
import pytest

from components.workspace.folder import Workspace
from tests.support import SMALL_BACKBONE, free_port, serving

# A model this small is no better than chance, so the gate is opened.
OPEN_GATE = {"min_auroc": 0, "min_sensitivity": 0, "min_specificity": 0, "tolerance": 1, "allow_collapsed": True}
TINY = {
    "download.labels": ["photos/labels.csv"],
    "preprocess.size": 64,
    "train.model.backbone": SMALL_BACKBONE,
    "train.model.weights": "scratch",
    "train.precision": "float32",
    "train.epochs": 1,
    "train.outliner_steps": 2,
    "evaluate.resamples": 100,
} | {f"promote.{name}": value for name, value in OPEN_GATE.items()}
QUICK_WORKER = {"PREFECT_WORKER_QUERY_SECONDS": "1", "PREFECT_RUNNER_POLL_FREQUENCY": "1"}


def tiny_workspace(folder, photographs, changes=None):
    shutil.copytree(photographs, folder / "photos")
    return Workspace.create(folder, "cpu", TINY | (changes or {}))


def api(path, body=None, method="POST"):
    def answer():
        response = httpx.request(method, f"{os.environ['PREFECT_API_URL']}/{path}", json=body or {}, timeout=60)
        # The server says 503 while SQLite is locked, and Prefect's own client tries again too.
        return response.status_code != 503 and response

    return wait_for(answer, 60).raise_for_status().json()


def wait_for(condition, seconds=300, every=0.3):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline
        time.sleep(every)
    return outcome


@contextmanager
def served(workspace, *options):
    port, log = free_port(), workspace.root.parent / "serve.log"
    command = ["retiscreen", "serve", "--workspace", workspace.root, "--port", str(port), *options]
    environment = QUICK_WORKER | {"PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "2"}
    with serving(command, log, environment=environment) as process, pytest.MonkeyPatch.context() as patch:
        wait_for(lambda: "Serving" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        patch.setenv("PREFECT_API_URL", f"http://127.0.0.1:{port}/api")
        yield process
