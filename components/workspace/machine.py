"""Whether this machine can do a stage's work. Each check says what it found, or raises with the remedy."""

import shutil
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING

import psutil

from components.workspace.gpus import NOT_APPLES, Gpus
from retiscreen.errors import RetiscreenError
from retiscreen.io.files import Files
from retiscreen.progress import log

if TYPE_CHECKING:
    from components.workspace.folder import Workspace

_LEAST_DISK = _LEAST_MEMORY = 10**9  # bytes
_BATCHES_AHEAD = 2  # of each loader
_SHARED_MEMORY = Path("/dev/shm")
_CONTAINER_LIMITS = Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")


def check_for(workspace: "Workspace", stage: str) -> None:
    """On the machine that is to run the stage, where that is not the first stage's."""
    for name, check in workspace.pipeline.stage(stage).machine.items():
        log.info("%s: %s", name, check(workspace))


def permissions(workspace: "Workspace") -> str:
    folders = {workspace.root, workspace.scratch, workspace.root / ".dvc"}
    folders |= {(workspace.results / out.path).parent for out in workspace.pipeline.outs()}
    for folder in sorted(filter(Path.is_dir, folders)):
        try:
            TemporaryFile(dir=folder).close()
        except OSError as error:
            raise RetiscreenError(
                f"{folder} cannot be written ({error.strerror}): give it to this user, who is 1000 in the image"
            ) from None
    return "the workspace can be written"


def disk(workspace: "Workspace") -> str:
    free = shutil.disk_usage(workspace.root).free
    if free < _LEAST_DISK:
        raise RetiscreenError(
            f"the workspace's disk has {free / 1e6:.0f} MB free: make room, as by deleting {workspace.checkpoints}"
        )
    return f"{free / 1e9:.1f} GB free"


def memory(workspace: "Workspace") -> str:
    total = psutil.virtual_memory().total
    for limit in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # no such file, or no limit
            total = min(total, int(limit.read_text()))
    if total < _LEAST_MEMORY:
        raise RetiscreenError(f"this process may use {total / 1e6:.0f} MB of memory: raise its container's limit")
    return f"{total / 1e9:.1f} GB"


def shared_memory(workspace: "Workspace") -> str:
    """A GPU's loaders pass their batches through it."""
    if workspace.setting("train.device") != "cuda" or not _SHARED_MEMORY.is_dir():
        return "not needed"
    import torch

    from retiscreen.engine.loaders import loaders_for

    batch = workspace.setting("train.batch_size") * 4 * workspace.setting("preprocess.size") ** 2
    needed = _BATCHES_AHEAD * batch * loaders_for(torch.device("cuda"), workspace.setting("train.processes"))
    free = shutil.disk_usage(_SHARED_MEMORY).free
    if free < needed:
        raise RetiscreenError(
            f"{_SHARED_MEMORY} has {free / 1e6:.0f} MB free, and the loaders need over {needed / 1e6:.0f} MB: "
            "start the container with --shm-size 8g"
        )
    return f"{free / 1e9:.1f} GB free"


def device(workspace: "Workspace") -> str:
    return _device(workspace, "train.device", workspace.setting("train.processes"))


def gpu_memory(workspace: "Workspace") -> str:
    """Two steps of training are tried on the first GPU, so that a batch that is too large costs no download."""
    settings = workspace.setting("train")
    if settings.device != "cuda":
        return "not needed"
    import torch

    from retiscreen.training.rehearsal import rehearse
    from retiscreen.training.start import Start

    try:
        device(workspace)
    except RetiscreenError:
        return "not tried, for want of a GPU"
    torch.cuda.reset_peak_memory_stats()
    dtype = rehearse(settings, Start.of(settings, Files(workspace.root)), workspace.setting("preprocess.size"))
    peak = torch.cuda.max_memory_allocated()
    torch.cuda.empty_cache()
    return f"a step in {str(dtype).removeprefix('torch.')} takes {peak / 2**30:.1f} GiB"


def oct_device(workspace: "Workspace") -> str:
    return _device(workspace, "oct_train.device", 1)


def weights(workspace: "Workspace") -> str:
    """Pretrained weights are fetched into their cache now."""
    settings = workspace.setting("train")
    if settings.model.weights == "scratch" and not settings.start_from:
        return "none are needed"
    from retiscreen.models.backbones.factory import build_backbone
    from retiscreen.training.start import Start

    start = Start.of(settings, Files(workspace.root))
    build_backbone(settings.model.backbone, start.backbone_weights)
    return f"{settings.start_from or settings.model.weights}, for {settings.model.backbone}"


def _device(workspace: "Workspace", key: str, processes: int) -> str:
    if workspace.setting(key) == "cuda":
        return Gpus.here().for_training(key, processes)
    if sys.platform == "darwin":
        return f"the CPU. {NOT_APPLES}"
    # Scoring takes a GPU if there is one. Without a driver there is none, and torch need not be imported to ask.
    return Gpus.here().for_scoring() if shutil.which("nvidia-smi") else "the CPU"
