"""A workspace that trains in seconds, and `retiscreen serve` around it."""

import os
import shutil
import time
from contextlib import contextmanager

import httpx
import pandas as pd
import pytest

from components.workspace.folder import Workspace
from components.workspace.stage import run_stage
from retiscreen.oct.synthetic import write_set
from tests.support import SMALL_BACKBONE, free_port, invoke, serving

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
NO_OCT_FLOORS = {f"oct_promote.min_{name}": 0 for name in ("auroc", "sensitivity", "specificity", "dice", "patients")}
TINY_OCT = ["oct_train.steps=2", "oct_evaluate.resamples=100", *(f"{key}=0" for key in NO_OCT_FLOORS)]
QUICK_WORKER = {"PREFECT_WORKER_QUERY_SECONDS": "1", "PREFECT_RUNNER_POLL_FREQUENCY": "1"}


def tiny_workspace(folder, photographs, changes=None):
    shutil.copytree(photographs, folder / "photos")
    return Workspace.create(folder, "cpu", TINY | (changes or {}))


def tiny_oct_workspace(folder):
    write_set(folder / "set", 4)
    table = pd.read_csv(folder / "set/volumes.csv").assign(split=["train"] * 3 + ["test"])
    table.to_csv(folder / "set/volumes.csv", index=False)
    places = {"volumes": "volumes", "masks": "masks", "reports": "reports.csv", "table": "volumes.csv"}
    options = (part for key, name in places.items() for part in (f"--{key}", folder / "set" / name))
    invoke("oct", "init", folder / "ws", *options, *(part for setting in TINY_OCT for part in ("--set", setting)))
    return Workspace.open(folder / "ws")


def run_stages(workspace, *names):
    """In this process, with no server and no DVC. By default, all of them."""
    for name in names or [stage.name for stage in workspace.pipeline.stages]:
        run_stage(workspace, name)
    return workspace


def api(path, body=None, method="POST"):
    def answer():
        response = httpx.request(method, f"{os.environ['PREFECT_API_URL']}/{path}", json=body or {}, timeout=60)
        # The server says 503 while SQLite is locked, and Prefect's own client tries again too.
        return response.status_code != 503 and response

    response = wait_for(answer, 60).raise_for_status()
    return response.json() if response.content else None


def wait_for(condition, seconds=300, every=0.3):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline
        time.sleep(every)
    return outcome


@contextmanager
def served(workspace, *options):
    port = free_port()
    log = workspace.root.parent / "serve.log"
    command = ["retiscreen", "serve", "--workspace", workspace.root, "--port", str(port), *options]
    environment = QUICK_WORKER | {"PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "2"}
    with serving(command, log, environment=environment) as process, pytest.MonkeyPatch.context() as patch:
        wait_for(lambda: "Serving" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        patch.setenv("PREFECT_API_URL", f"http://127.0.0.1:{port}/api")
        yield process
