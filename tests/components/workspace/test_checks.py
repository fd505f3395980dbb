"""The first stage's checks, and `retiscreen doctor`."""

import shutil
import sys

import pytest
import torch

from components.workspace import dvc
from components.workspace.folder import Workspace
from components.workspace.gpus import Card, Gpus
from components.workspace.pipeline import Placement
from components.workspace.stage import run_stage
from retiscreen.errors import RetiscreenError
from tests.packing import write
from tests.support import invoke, run

no_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
BUILT = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]
V100, L4 = Card("V100", (7, 0), 2**34), Card("L4", (8, 9), 24 * 2**30)


@pytest.mark.parametrize(
    ("gpus", "remedy"),
    [
        (Gpus("13.0", "535.104.05", [], [], "linux"), "install 580 or later"),
        (Gpus("13.0", "580.65", [], [], "linux"), "CUDA_VISIBLE_DEVICES"),
        (Gpus("13.0", None, [], [], "linux"), "--gpus all"),
        (Gpus(None, "580.65", [], [], "linux"), "without CUDA"),
        (Gpus(None, None, [], [], "darwin"), "Apple's GPU is not used"),
        (Gpus("13.0", "580.65", [V100], BUILT, "linux"), "no kernels for the V100"),
    ],
)
def test_each_reason_for_no_gpu_has_its_own_remedy(gpus, remedy):
    with pytest.raises(RetiscreenError, match=remedy):
        gpus.for_training("train.device", 1)


def test_a_card_runs_kernels_of_its_generation_and_is_checked_for_scoring_too():
    assert Gpus("13.0", "580.65", [L4], BUILT).for_training("train.device", 1) == "L4 with 24 GiB"
    with pytest.raises(RetiscreenError, match="V100"):
        Gpus("13.0", "580.65", [V100], BUILT).for_scoring()


@no_gpu
def test_no_gpu_stops_the_first_stage_only_if_training_is_due_here(own_tiny, said):
    own_tiny.change({"train.device": "cuda"})
    with pytest.raises(RetiscreenError, match=r"train\.device is cuda"):
        run_stage(own_tiny, "fingerprint", [Placement.HERE])
    run_stage(own_tiny, "fingerprint", [Placement.ELSEWHERE])
    assert not said
    run_stage(own_tiny, "fingerprint")
    assert "train cannot run on this machine" in said[0]

    dvc.record(own_tiny.root, "train")
    run_stage(own_tiny, "fingerprint", [Placement.HERE])
    code = "import sys; from retiscreen_cli.main import app; app(['stage', 'fingerprint'], standalone_mode=False)"
    assert run(sys.executable, "-c", f"{code}; print('torch' in sys.modules)", cwd=own_tiny.root).stdout == "False\n"
    own_tiny.change({"train.epochs": 2})
    with pytest.raises(RetiscreenError, match=r"train\.device is cuda"):
        run_stage(own_tiny, "fingerprint", [Placement.HERE])


def test_a_picture_that_a_kill_left_empty_stops_no_later_run(own_tiny):
    shutil.rmtree(own_tiny.scratch / "journals")  # a stage at work has none
    write({"training/maps/epoch_001.jpg": b""}, own_tiny.root)
    run_stage(own_tiny, "fingerprint")


def test_weights_that_cannot_be_had_stop_the_first_stage(tmp_path):
    workspace = Workspace.create(tmp_path, "paper", {"train.device": "cpu"})
    with pytest.raises(RetiscreenError, match=r"set train\.model\.weights"):
        run_stage(workspace, "fingerprint", [Placement.HERE])


@no_gpu
def test_doctor_reports_every_fault_at_once(tmp_path, capsys):
    Workspace.create(tmp_path, "paper", {"export_masks.url": "theirs", "evaluate.lesions": "absent"})
    write({"theirs/predictions.csv": b"mine", "model/notes.md": b"mine"}, tmp_path)
    with pytest.raises(RetiscreenError, match="would not work"):
        invoke("doctor", "--workspace", tmp_path)
    failed = [line[6:22].strip() for line in capsys.readouterr().out.splitlines() if line.startswith("FAIL")]
    expected = {"outputs", "named files", "labels", "device", "weights", "place for masks"}
    assert set(failed) - {"shared memory"} == expected


@pytest.mark.slow
def test_doctor_frees_a_bare_dvc_repro_that_a_kill_has_blocked(own_tiny):
    write({".dvc/tmp/rwlock": b""}, own_tiny.root)
    assert "RWLock-file" in run("dvc", "repro", "fingerprint", cwd=own_tiny.root, ok=False).stderr
    invoke("doctor", "--workspace", own_tiny.root)
    run("dvc", "repro", "fingerprint", cwd=own_tiny.root)
