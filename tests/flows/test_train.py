"""train-flow and `dvc repro` in one small workspace, against a real Prefect server, worker and S3 server."""

import io
import json
import os
import re
import shutil
import signal
import time
from pathlib import Path

import pandas as pd
import pytest

from components.workspace.folder import Workspace
from components.workspace.push import BRANCH, can_push, push_run
from retiscreen.errors import RetiscreenError
from tests.proxy import proxy
from tests.serving import api, served, tiny_workspace, wait_for
from tests.support import fundus, retiscreen, run, saved, serving

LOOKING = ["fingerprint", "download"]


@pytest.fixture(scope="module")
def deployed(s3, small_set, tmp_path_factory):
    """A workspace that one deployment run has brought up to date."""
    s3.create_bucket(Bucket="pipeline")
    made = tiny_workspace(
        tmp_path_factory.mktemp("deployed") / "ws", small_set, {"export_masks.url": "s3://pipeline/masks"}
    )
    with served(made):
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
        yield made.root


@pytest.fixture
def workspace(deployed, tmp_path):
    return Workspace.open(shutil.copytree(deployed, tmp_path / "ws", ignore=shutil.ignore_patterns("server")))


def repro(workspace):
    return re.findall(r"Running stage '(\w+)'", run("dvc", "repro", cwd=workspace.root).stdout)


def flow(workspace, *arguments):
    return re.findall(r"(\w+): running", retiscreen("run", "--workspace", workspace.root, *arguments).stderr)


def last_run():
    return api("flow_runs/filter", {"sort": "START_TIME_DESC", "flow_runs": {"start_time": {"is_null_": False}}})[0]


def ended_tasks(flow_run):
    tasks = api("task_runs/filter", {"flow_runs": {"id": {"any_": [flow_run["id"]]}}})
    return {task["name"]: task for task in tasks if task["state_type"] == "COMPLETED"}


def test_a_deployment_run_puts_masks_in_s3_and_figures_in_prefect(deployed, s3):
    def fetch(key):
        return s3.get_object(Bucket="pipeline", Key=f"masks/{key}")["Body"].read()

    table = pd.read_csv(io.BytesIO(fetch("predictions.csv")))
    assert len(table) == 10
    assert all(fetch(path) == (deployed / "masks" / path.split("/", 2)[2]).read_bytes() for path in table["mask"])
    tasks = {task["name"].split("-")[0] for task in api("task_runs/filter")}
    assert tasks == {*LOOKING, "split", "preprocess", "train", "calibrate", "evaluate", "promote", "export_masks"}
    auroc = json.loads((deployed / "reports/metrics.json").read_text())["test"]["auroc"]
    artifacts = {artifact["key"]: artifact["data"] for artifact in api("artifacts/filter")}
    assert f"{auroc:.3f}" in artifacts["figures"]
    assert float(json.loads(artifacts["curves"])[0]["er"]) == pd.read_csv(deployed / "training/curves.csv")["er"][0]
    assert "is the champion" in artifacts["verdict"]
    assert api("deployments/name/train-flow/kubernetes", method="GET")["paused"]
    assert any("validation AUROC" in line["message"] for line in api("logs/filter"))


def test_a_pushed_run_is_reproduced_in_a_second_clone(workspace, bucket, tmp_path):
    run("git", "init", "--bare", tmp_path / "origin")
    run("git", "remote", "add", "origin", tmp_path / "origin", cwd=workspace.root)
    run("dvc", "remote", "add", "--default", "store", f"s3://{bucket}/dvc", cwd=workspace.root)
    before = run("git", "status", "--porcelain", cwd=workspace.root).stdout
    assert flow(workspace, "--push") == LOOKING
    push_run(workspace, "Again")
    assert run("git", "status", "--porcelain", cwd=workspace.root).stdout == before
    assert run("git", "rev-list", "--count", BRANCH, cwd=tmp_path / "origin").stdout == "1\n"

    run("git", "clone", "--branch", BRANCH, tmp_path / "origin", clone := tmp_path / "clone")
    assert not (clone / "model").exists()
    run("dvc", "pull", cwd=clone)
    for name in ("model/model.safetensors", "model/model.json", "reports/metrics.json"):
        assert (clone / name).read_bytes() == (workspace.root / name).read_bytes()
    assert str(tmp_path.parent) not in (clone / "dvc.lock").read_text()
    run("dvc", "repro", "--single-item", "--force", "train", cwd=clone)
    assert (clone / "training/network/model.safetensors").read_bytes() == (
        clone / "model/model.safetensors"
    ).read_bytes()


def test_a_remote_that_is_missing_or_holds_a_secret_is_refused_before_any_work(workspace):
    run("dvc", "remote", "add", "--default", "store", "s3://no-such-bucket/dvc", cwd=workspace.root)
    with pytest.raises(RetiscreenError, match="no-such-bucket"):
        can_push(workspace)
    run("dvc", "remote", "modify", "store", "secret_access_key", "hunter2", cwd=workspace.root)
    with pytest.raises(RetiscreenError, match="holds a secret"):
        can_push(workspace)


def test_each_runner_does_only_what_a_change_touches_and_leaves_the_other_nothing(workspace):
    assert repro(workspace) == LOOKING
    workspace.change({"promote.tolerance": 0.99})
    assert repro(workspace) == [*LOOKING, "promote"]
    assert flow(workspace) == LOOKING
    latest = last_run()
    assert (latest["name"].split()[0], latest["state_name"]) == ("ws", "NothingNew")
    tasks = wait_for(lambda: len(found := ended_tasks(latest)) == 9 and found, 60)
    assert sorted(name for name, task in tasks.items() if task["state_name"] != "Skipped") == sorted(LOOKING)
    assert tasks["train"]["task_inputs"]["needs"][0]["id"] == tasks["preprocess"]["id"]
    assert flow(workspace, "--set", "calibrate.sensitivity=0.5", "--set", "export_masks.url=out") == [
        *LOOKING,
        "calibrate",
        "evaluate",
        "promote",
        "export_masks",
    ]
    assert repro(workspace) == LOOKING


def test_a_replaced_photograph_is_noticed_and_a_stopped_stage_is_not_recorded(workspace, tmp_path):
    (workspace.root / "photos/images/synthetic0_left.jpg").write_bytes(saved(fundus(99), "JPEG"))
    workspace.change({"train.epochs": 10_000, "train.batch_size": 2})
    log = tmp_path / "log"
    with serving(["retiscreen", "run", "--workspace", workspace.root], log) as process:
        while "Epoch 1" not in log.read_text():
            assert process.poll() is None, log.read_text()
            time.sleep(0.02)
        time.sleep(0.1)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) != 0
    assert "Training was stopped after step" in log.read_text()
    assert "Cropping 1 images; 49 are cropped already" in log.read_text()
    stale = json.loads(run("dvc", "status", "--json", cwd=workspace.root).stdout)
    assert "train" in stale
    assert "preprocess" not in stale


def test_a_refusal_is_not_green_and_reaches_the_webhook_of_the_docs(workspace, monkeypatch):
    from prefect.settings import PREFECT_API_URL, temporary_settings

    docs = (Path(__file__).parents[2] / "docs/retraining.md").read_text()
    told = []
    with proxy(os.environ["PREFECT_API_URL"], lambda request: told.append(request.body) or 500) as webhook:
        monkeypatch.setenv("WEBHOOK_URL", webhook)
        with temporary_settings({PREFECT_API_URL: os.environ["PREFECT_API_URL"]}):
            exec(re.search(r"```python\n(.*?)```", docs, re.DOTALL)[1], {})
        flow(workspace, "--set", "promote.store=empty", "--set", "promote.min_auroc=1")
        assert (last_run()["state_name"], last_run()["state_type"]) == ("Refused", "FAILED")
        assert re.search(r"ws .* Refused.*under the floor", json.loads(wait_for(lambda: told, 60)[0])["text"])
    api(f"automations/{api('automations/filter')[0]['id']}", method="DELETE")


def test_a_server_error_does_not_cancel_training_on_another_pool(deployed):
    from prefect.settings import PREFECT_API_URL, temporary_settings

    from flows.train_stage import wait_or_cancel

    child = api("flow_runs/", {"flow_id": api("flows/filter")[0]["id"], "state": {"type": "COMPLETED"}})["id"]
    faults = [500]
    with (
        proxy(os.environ["PREFECT_API_URL"], lambda request: child in request.path and faults and faults.pop()) as url,
        temporary_settings({PREFECT_API_URL: url}),
    ):
        assert wait_or_cancel(child).is_completed()
    assert not faults


def test_a_failure_inside_the_flow_is_one_last_line(workspace):
    (workspace.root / "photos/labels.csv").write_text("image,grade\na,7\n")
    errors = retiscreen("run", "--workspace", workspace.root, ok=False).stderr
    assert errors.splitlines()[-1].startswith("retiscreen: photos/labels.csv: row 2 has grade '7'")
    assert "Traceback" not in errors
