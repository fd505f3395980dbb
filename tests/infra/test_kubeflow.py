import json
import runpy
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from components.workspace.folder import Workspace
from retiscreen.errors import RetiscreenError
from tests.serving import tiny_workspace
from tests.support import run

PIPELINE = [sys.executable, Path(__file__).parents[2] / "infra/kubeflow/pipeline.py"]


def test_the_recurring_run_is_weekly_alone_uncached_and_gives_gpus_to_training_and_scoring():
    posted = {}

    class Kubeflow(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"experiment_id": "1", "recurring_run_id": "2"}')

        def do_POST(self):
            posted[self.path] = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.do_GET()

    with HTTPServer(("127.0.0.1", 0), Kubeflow) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        run(*PIPELINE, "schedule", f"http://127.0.0.1:{server.server_port}", "--image", "ours", "--gpus", 2)
        server.shutdown()
    recurring = posted["/apis/v2beta1/recurringruns"]
    assert recurring["trigger"]["cron_schedule"]["cron"] == "0 0 2 * * 0"
    assert int(recurring["max_concurrency"]) == 1
    spec = recurring["pipeline_spec"]["pipeline_spec"]
    tasks = spec["root"]["dag"]["tasks"]
    assert not any(task["cachingOptions"] for task in tasks.values())
    containers = {
        task["taskInfo"]["name"]: spec["deploymentSpec"]["executors"][f"exec-{key}"]["container"]
        for key, task in tasks.items()
    }
    assert len(containers) == 10
    resources = {name: container["resources"] for name, container in containers.items()}
    gpus = {name: own["accelerator"]["resourceCount"] for name, own in resources.items() if "accelerator" in own}
    assert gpus == {"checks": "2", "train": "2"} | dict.fromkeys(
        ["calibrate", "evaluate", "promote", "export_masks"], "1"
    )
    assert all(container["resources"]["resourceCpuRequest"] for container in containers.values())


def test_the_step_on_a_gpus_pod_fails_for_what_would_stop_training(tmp_path):
    checks = runpy.run_path(PIPELINE[1])["checks"]
    Workspace.create(tmp_path, "paper", {"train.device": "cpu"})
    with pytest.raises(RetiscreenError, match=r"set train\.model\.weights"):
        checks(str(tmp_path))


@pytest.mark.drill
def test_the_local_runner_runs_every_stage(small_set, tmp_path):
    tiny_workspace(tmp_path, small_set)
    run(*PIPELINE, "here", tmp_path)
    assert json.loads((tmp_path / "reports/metrics.json").read_text())["test"]["images"] == 10
    assert json.loads((tmp_path / "store/champion.json").read_text())["champion"]
    assert (tmp_path / "masks/predictions.csv").exists()
