"""train-flow and `dvc repro` in one small workspace, against a real Prefect server, worker and S3 server."""

import io
import json
import re
import shutil
import signal
import time
import urllib.request

import pandas as pd
import pytest

from components.workspace import Workspace
from flows.arms import compare_arms
from tests.support import SMALL_BACKBONE, free_port, fundus, retiscreen, run, saved, serving

LOOKING = ["fingerprint", "download"]
SETTINGS = {
    "preprocess.size": 64,
    "train.model.backbone": SMALL_BACKBONE,
    "train.model.weights": "scratch",
    "train.precision": "float32",
    "train.epochs": 1,
    "train.outliner_steps": 2,
    "evaluate.resamples": 100,
}


def post(url, body):
    request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    with urllib.request.urlopen(request) as response:
        return json.load(response)


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    port = free_port()
    url = f"http://127.0.0.1:{port}/api"
    command = ["prefect", "server", "start", "--host", "127.0.0.1", "--port", str(port), "--no-ui"]
    with (
        serving(command, tmp_path_factory.mktemp("prefect") / "log", f"{url}/health"),
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("PREFECT_API_URL", url)
        yield url


@pytest.fixture(scope="module")
def deployed(api, s3, small_set, tmp_path_factory):
    """A workspace that one deployment run has brought up to date."""
    from prefect.workers.process import ProcessWorker

    folder = tmp_path_factory.mktemp("deployed") / "ws"
    shutil.copytree(small_set, folder / "photos")
    s3.create_bucket(Bucket="pipeline")
    changes = [part for key, value in SETTINGS.items() for part in ("--set", f"{key}={value}")]
    retiscreen(
        "init",
        folder,
        "--profile",
        "cpu",
        "--labels",
        folder / "photos/labels.csv",
        "--export",
        "s3://pipeline/masks",
        *changes,
    )
    # `prefect work-pool create` would make the server fetch this template from the internet.
    post(
        f"{api}/work_pools/",
        {"name": "retiscreen", "type": "process", "base_job_template": ProcessWorker.get_default_base_job_template()},
    )
    run("prefect", "--no-prompt", "deploy", "--all", cwd=folder)
    worker = ["prefect", "worker", "start", "--pool", "retiscreen", "--type", "process"]
    with serving(worker, folder.parent / "worker.log", environment={"PREFECT_WORKER_QUERY_SECONDS": "1"}):
        run(
            "prefect",
            "deployment",
            "run",
            "train-flow/default",
            "--watch",
            "--watch-interval",
            "1",
            "--watch-timeout",
            "400",
        )
    return folder


@pytest.fixture
def workspace(deployed, tmp_path):
    return Workspace.open(shutil.copytree(deployed, tmp_path / "ws"))


def repro(workspace):
    return re.findall(r"Running stage '(\w+)'", run("dvc", "repro", cwd=workspace.root).stdout)


def flow(workspace, *arguments):
    return re.findall(r"(\w+): running", retiscreen("run", "--workspace", workspace.root, *arguments).stderr)


def test_a_deployment_run_puts_masks_in_s3_and_figures_in_prefect(deployed, api, s3):
    def fetch(key):
        return s3.get_object(Bucket="pipeline", Key=f"masks/{key}")["Body"].read()

    table = pd.read_csv(io.BytesIO(fetch("predictions.csv")))
    assert len(table) == 10
    assert all(fetch(path) == (deployed / "masks" / path).read_bytes() for path in table["mask"])
    tasks = {task["name"].split("-")[0] for task in post(f"{api}/task_runs/filter", {})}
    assert tasks == {*LOOKING, "split", "preprocess", "train", "calibrate", "evaluate", "export_masks"}
    auroc = json.loads((deployed / "reports/metrics.json").read_text())["test"]["auroc"]
    assert f"{auroc:.3f}" in post(f"{api}/artifacts/filter", {})[0]["data"]
    assert any("validation AUROC" in line["message"] for line in post(f"{api}/logs/filter", {}))


def test_a_second_clone_pulls_the_model(workspace, bucket, tmp_path):
    run("dvc", "remote", "add", "--default", "store", f"s3://{bucket}/dvc", cwd=workspace.root)
    run("git", "add", ".", cwd=workspace.root)
    run(
        "git",
        "-c",
        "user.name=tests",
        "-c",
        "user.email=tests@example.org",
        "commit",
        "-m",
        "Train",
        cwd=workspace.root,
    )
    run("dvc", "push", cwd=workspace.root)
    run("git", "clone", workspace.root, tmp_path / "clone")
    assert not (tmp_path / "clone/model").exists()
    run("dvc", "pull", cwd=tmp_path / "clone")
    for name in ("model/model.safetensors", "model/model.json"):
        assert (tmp_path / "clone" / name).read_bytes() == (workspace.root / name).read_bytes()
    assert str(tmp_path.parent) not in (tmp_path / "clone/dvc.lock").read_text()


def test_each_runner_does_only_what_a_change_touches_and_leaves_the_other_nothing(workspace):
    assert repro(workspace) == LOOKING
    workspace.change({"evaluate.resamples": 101})
    assert repro(workspace) == [*LOOKING, "evaluate"]
    assert flow(workspace) == LOOKING
    assert flow(workspace, "--set", "calibrate.sensitivity=0.5") == [*LOOKING, "calibrate", "evaluate", "export_masks"]
    assert repro(workspace) == LOOKING


def test_a_replaced_photograph_is_noticed_and_a_stopped_stage_is_not_recorded(workspace, tmp_path):
    (workspace.root / "photos/images/synthetic0_left.jpg").write_bytes(saved(fundus(99), "JPEG"))
    workspace.change({"train.epochs": 10_000})
    log = tmp_path / "log"
    with serving(["retiscreen", "run", "--workspace", workspace.root], log) as process:
        while "Epoch 1" not in log.read_text():
            assert process.poll() is None, log.read_text()
            time.sleep(0.2)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) != 0
    assert "Cropping 1 images; 49 are cropped already" in log.read_text()
    stale = json.loads(run("dvc", "status", "--json", cwd=workspace.root).stdout)
    assert "train" in stale
    assert "preprocess" not in stale


def test_a_failure_inside_the_flow_is_one_last_line(workspace):
    (workspace.root / "photos/labels.csv").write_text("image,grade\na,7\n")
    errors = retiscreen("run", "--workspace", workspace.root, ok=False).stderr
    assert errors.splitlines()[-1].startswith("retiscreen: photos/labels.csv: row 2 has grade '7'")
    assert "Traceback" not in errors


def test_arms_trains_each_variant_once_and_leaves_the_workspaces_model(workspace):
    before = (workspace.root / "model/model.json").read_bytes()
    rows = compare_arms(workspace, ["train.model.arm=plain"])
    assert [row.pop("Model") for row in rows] == ["plain", "patch_mil", "seam_mil", "train.model.arm=plain"]
    assert rows[0] == rows[3]
    assert len(list((workspace.root / "arms").iterdir())) == 3
    assert (workspace.root / "model/model.json").read_bytes() == before
