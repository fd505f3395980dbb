import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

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
    assert len(containers) == 9
    resources = {name: container["resources"] for name, container in containers.items()}
    gpus = {name: own["accelerator"]["resourceCount"] for name, own in resources.items() if "accelerator" in own}
    assert gpus == {"train": "2", "calibrate": "1", "evaluate": "1", "promote": "1", "export_masks": "1"}
    assert all(container["resources"]["resourceCpuRequest"] for container in containers.values())


@pytest.mark.drill
def test_the_local_runner_runs_every_stage(small_set, tmp_path):
    tiny_workspace(tmp_path, small_set)
    run(*PIPELINE, "here", tmp_path)
    assert json.loads((tmp_path / "reports/metrics.json").read_text())["test"]["images"] == 10
    assert json.loads((tmp_path / "store/champion.json").read_text())["champion"]
    assert (tmp_path / "masks/predictions.csv").exists()
