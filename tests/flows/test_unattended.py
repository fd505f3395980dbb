"""Schedules, two work pools and cancellation, with `retiscreen serve` and a second worker."""

import io
import shutil
import signal
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import httpx
import pandas as pd
import pytest

from components.workspace.params import read_yaml, write_yaml
from tests.serving import QUICK_WORKER, api, served, tiny_workspace, wait_for
from tests.support import SMALL_BACKBONE, fundus, processes_with, run, saved, serving

pytestmark = pytest.mark.drill
ENDLESS = {"train.model.arm": "plain", "train.epochs": 10_000}


def deployment(name):
    return api(f"deployments/name/{name}", method="GET")


def state(run_id):
    return api(f"flow_runs/{run_id}", method="GET")["state"]


def ended(run_id):
    wait_for(lambda: state(run_id)["type"] in ("COMPLETED", "FAILED", "CRASHED", "CANCELLED"))
    return state(run_id)


def started(name, **parameters):
    return api(f"deployments/{deployment(name)['id']}/create_flow_run", {"parameters": parameters})["id"]


def runs_of(name):
    chosen = {"deployments": {"id": {"any_": [deployment(name)["id"]]}}, "sort": "EXPECTED_START_TIME_ASC"}
    return [found["id"] for found in api("flow_runs/filter", chosen)]


def log_of(run_id):
    return "\n".join(line["message"] for line in api("logs/filter", {"logs": {"flow_run_id": {"any_": [run_id]}}}))


def fired():
    """The run that the scheduler starts from a schedule that falls due once, in a moment."""
    before, due = runs_of("train-flow/default"), datetime.now(UTC) + timedelta(seconds=5)
    schedule = {"interval": 10**9, "anchor_date": due.isoformat()}
    api(f"deployments/{deployment('train-flow/default')['id']}/schedules", [{"schedule": schedule}])
    return wait_for(lambda: [found for found in runs_of("train-flow/default") if found not in before])[0]


def is_up():
    with suppress(httpx.TransportError):
        return api("health", method="GET")


def epochs(workspace):
    return (workspace.root.parent / "serve.log").read_text().count("Epoch ")


def test_schedules_go_on_after_a_kill_of_the_server_and_of_serve(s3, bucket, small_set, tmp_path):
    workspace = tiny_workspace(tmp_path / "ws", small_set, {"export_masks.url": f"s3://{bucket}/out"} | ENDLESS)
    run("dvc", "remote", "add", "--default", "store", f"s3://{bucket}/dvc", cwd=workspace.root)
    deployments = read_yaml(workspace.root / "prefect.yaml")
    assert deployments["deployments"][0].pop("schedules")[0]["cron"] == "0 2 * * 0"
    deployments["deployments"][0]["concurrency_limit"] = {"limit": 1, "collision_strategy": "CANCEL_NEW"}  # as in 0.2.0
    write_yaml(deployments, workspace.root / "prefect.yaml")
    home = str(workspace.scratch / "server")
    with served(workspace) as serve:
        assert deployment("train-flow/default")["global_concurrency_limit"] is None
        killed = started("train-flow/default")
        wait_for(lambda: "Epoch 1" in log_of(killed))

        (server,) = (process for process in processes_with("PREFECT_HOME", home) if "-P" not in process.cmdline())
        server.kill()
        server.wait(10)
        wait_for(is_up)
        before = epochs(workspace)
        wait_for(lambda: epochs(workspace) > before, 60)
        assert state(killed)["type"] == "RUNNING"

        serve.kill()
        wait_for(lambda: not processes_with("PREFECT__FLOW_RUN_ID", killed), 10)
        wait_for(lambda: not processes_with("PREFECT_HOME", home), 10)

    labels = pd.read_csv(workspace.root / "photos/labels.csv")
    for number in range(3):
        (workspace.root / f"photos/new{number}.jpg").write_bytes(saved(fundus(90 + number), "JPEG"))
    new = pd.DataFrame({"image": [f"new{n}.jpg" for n in range(3)], "grade": 0, "split": "train"})
    new["patient"] = [100, 101, 102]
    pd.concat([labels, new]).to_csv(workspace.root / "photos/labels.csv", index=False)
    workspace.change({"train.epochs": 1})
    with served(workspace) as serve:
        assert ended(killed)["type"] == "CRASHED"
        assert "RUNNING" not in [task["state_type"] for task in api("task_runs/filter")]
        following = fired()
        assert ended(following)["name"] == "Completed", log_of(following)
        wait_for(lambda: "Pushed" in log_of(following), 30)
        assert "Cropping 3 images; 50 are cropped already" in log_of(following)
        assert run("git", "rev-list", "--count", "retiscreen-runs", cwd=workspace.root).stdout == "1\n"

        scoring = started("score-flow/default", source="photos/images", out=f"s3://{bucket}/scored")
        assert "scored what was new" in ended(scoring)["message"]
        table = s3.get_object(Bucket=bucket, Key="scored/predictions.csv")["Body"].read()
        assert len(pd.read_csv(io.BytesIO(table))) == 50

        workspace.change(ENDLESS)
        last = started("train-flow/default")
        wait_for(lambda: "Epoch 1" in log_of(last))
        assert processes_with("PREFECT__FLOW_RUN_ID", last)
        serve.send_signal(signal.SIGTERM)
        assert serve.wait(60) == 0
    wait_for(lambda: not processes_with("PREFECT__FLOW_RUN_ID", last), 10)
    wait_for(lambda: not processes_with("PREFECT_HOME", home), 10)


def test_training_and_scoring_go_to_the_second_pool_and_share_their_fate_with_the_parent(small_set, tmp_path):
    workspace = tiny_workspace(tmp_path / "ws", small_set)
    worker = ["prefect", "worker", "start", "--pool", "retiscreen-gpu", "--type", "process"]
    with served(workspace, "--gpu-pool"), serving(worker, tmp_path / "gpu.log", environment=QUICK_WORKER):
        active = [deployment(f"train-flow/{name}")["schedules"][0]["active"] for name in ("default", "kubernetes")]
        assert active == [False, True]
        assert not deployment("train-flow/kubernetes")["paused"]
        assert ended(parent := started("train-flow/kubernetes"))["name"] == "Completed", log_of(parent)
        children = [api(f"flow_runs/{child}", method="GET") for child in runs_of("train-stage/gpu")]
        sent = [child["parameters"]["stage"] for child in children if child["work_pool_name"] == "retiscreen-gpu"]
        assert sent == ["checks", "train", "calibrate", "evaluate", "promote", "export_masks"]
        assert (workspace.root / "masks/predictions.csv").exists()
        assert "Epoch 1" in log_of(children[1]["id"])
        assert "Epoch 1" not in log_of(parent)

        workspace.change({"train.model.backbone": "resnet38", "train.model.weights": "pretrained"})
        failed = ended(started("train-flow/kubernetes"))
        assert (failed["type"], "checks on train-stage/gpu" in failed["message"]) == ("FAILED", True)
        assert "set train.model.weights" in failed["message"]

        shutil.rmtree(workspace.checkpoints, ignore_errors=True)
        workspace.change({"train.model.backbone": SMALL_BACKBONE, "train.model.weights": "scratch"} | ENDLESS)
        parent = started("train-flow/kubernetes")
        child = wait_for(lambda: runs_of("train-stage/gpu")[8:])[0]
        wait_for(lambda: "Epoch 1" in log_of(child))
        assert processes_with("PREFECT__FLOW_RUN_ID", child)
        assert ended(started("train-flow/kubernetes"))["type"] == "CANCELLED"  # one at a time
        run("prefect", "flow-run", "cancel", parent)
        assert [ended(parent)["type"], ended(child)["type"]] == ["CANCELLED"] * 2
        wait_for(lambda: not processes_with("PREFECT__FLOW_RUN_ID", child), 40)
        assert list(workspace.scratch.glob("checkpoints/*/classifier/*.pt"))
        with workspace.locks.run():
            assert not (workspace.root / "training/network").exists()
