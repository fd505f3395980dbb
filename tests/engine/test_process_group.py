from contextlib import ExitStack

import pytest
import torch
from safetensors.torch import load

from retiscreen.data.grades import is_referable
from retiscreen.engine.process_group import ProcessGroup
from retiscreen.errors import RetiscreenError
from retiscreen.io.bundle import Bundle
from retiscreen.io.files import Files
from retiscreen.models.screener import Screener
from retiscreen.prediction.description import Description
from retiscreen.training.batches import GradedBatches
from retiscreen.training.screening import train_model
from tests.serving import tiny_workspace
from tests.support import free_port, run, serving, small_training

# Under SGD a step is in proportion to its gradient. Adam would stretch rounding noise to a full step.
SGD = {"optimiser": "sgd", "stabilise": False, "learning_rate": 1e-5, "batch_size": 4, "epochs": 0.5}
gpus = pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")


def assert_alike(folder, other, settings):
    """The gap between the two is small beside how far training moved the weights."""
    one, two = (Bundle.load(path / "network", Description) for path in (folder, other))
    torch.manual_seed(settings.seed)
    start, first, second = Screener(settings.model).state_dict(), load(one.weights), load(two.weights)
    for kind in ("backbone.net.conv_stem", "mil", "embedding", "running_var"):
        names = [name for name in start if kind in name]
        moved, gap = (torch.cat([(first[name] - w[name]).flatten() for name in names]).norm() for w in (start, second))
        assert gap < 0.02 * moved, kind
    assert two.description.lineage.curves[-1] == pytest.approx(one.description.lineage.curves[-1], abs=2e-3)


@pytest.fixture
def one_thread():
    """Another number of threads rounds otherwise, which an untrained network magnifies."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.mark.slow
@pytest.mark.usefixtures("one_thread")
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=gpus)])
def test_two_processes_match_one_also_when_one_has_no_referable_eye(small_crops, tmp_path, device):
    settings = small_training({"outliner": False}, device=device, **SGD | {"batch_size": 8, "accumulate": 2})
    halves = [GradedBatches(small_crops.of("train"), settings, ProcessGroup(rank, 2)) for rank in (0, 1)]
    assert any(halves[0][step][2].any() != halves[1][step][2].any() for step in range(2))
    # An odd number, which a sampler that pads would count wrongly.
    crops = small_crops.where(small_crops.rows.index != small_crops.of("val").rows.pipe(is_referable).idxmin())
    assert len(crops.of("val")) % 2
    for processes in (1, 2):
        out = tmp_path / str(processes)
        train_model(crops, settings.model_copy(update={"processes": processes}), Files(), out, "", out / "checkpoints")
    assert_alike(tmp_path / "1", tmp_path / "2", settings)


def test_a_batch_that_cannot_be_shared_equally_is_refused(small_crops, tmp_path):
    with pytest.raises(RetiscreenError, match="shared equally by 4"):
        train_model(small_crops, small_training(processes=4), Files(), tmp_path, "", tmp_path)


@pytest.mark.drill
def test_two_torchrun_agents_train_the_workspaces_model_with_its_outliner_and_dvc_accepts_it(small_set, tmp_path):
    changes = {f"train.{name}": value for name, value in SGD.items()} | {"train.outliner_steps": 40}
    # The architecture of `small_training`. In the blurred one, rounding alone can part the two runs by over 2%.
    changes["train.model.anti_alias"] = False
    workspace = tiny_workspace(tmp_path / "ws", small_set, changes)
    run("dvc", "repro", "train", cwd=workspace.root, OMP_NUM_THREADS="1")
    (workspace.root / "training").rename(tmp_path / "alone")
    (workspace.scratch / "checkpoints").rename(tmp_path / "checkpoints")
    place = ["--rdzv-backend", "c10d", "--rdzv-endpoint", f"127.0.0.1:{free_port()}", "--local-addr", "127.0.0.1"]
    # A process that left before the outliner was trained would fail here.
    script = 'cd "$0" && retiscreen train && ls .retiscreen/checkpoints/*/outliner/*40.pt'
    environment = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    with ExitStack() as stack:
        agents = {}
        for hosts in (0, 1):  # the first one leads, and the second has their store
            options = ["--nnodes", "2", "--nproc-per-node", "1", *place, "--rdzv-conf", f"is_host={hosts}"]
            command = ["torchrun", *options, "--no-python", "sh", "-c", script, workspace.root]
            log = tmp_path / f"{hosts}.log"
            agents[log] = stack.enter_context(serving(command, log, environment=environment))
        for log, agent in agents.items():
            assert agent.wait(600) == 0, log.read_text()
    assert_alike(tmp_path / "alone", workspace.root / "training", workspace.settings(workspace.pipeline).train)
    assert "Stage 'train' didn't change" in run("dvc", "repro", "train", cwd=workspace.root).stdout
