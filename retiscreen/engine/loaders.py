"""Processes that make batches while a GPU trains."""

import gc
import os
import sys
from collections.abc import Iterator, Sequence

import cv2
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from retiscreen.parallel import cores

Batch = Sequence[Tensor]
"""A tensor of one number an image stays on the host, so that an objective can choose by it without waiting."""
_MOST_LOADERS = 16
# A forked loader shares its parent's libraries. Python would spawn those of a spawned process, each importing torch.
_START_METHOD = "fork" if sys.platform == "linux" else None


def loaders_for(device: torch.device, processes: int) -> int:
    """How many each training process gets. On a CPU they would only take cores from the arithmetic."""
    if device.type != "cuda":
        return 0
    on_this_machine = int(os.environ.get("LOCAL_WORLD_SIZE", processes))  # torchrun sets it
    return max(0, min(cores() // on_this_machine - 1, _MOST_LOADERS))


def load(batches: Dataset[Batch], steps: range, loaders: int) -> Iterator[Batch]:
    if not loaders:
        return map(batches.__getitem__, steps)
    loader = DataLoader(
        batches,
        None,
        sampler=steps,
        num_workers=loaders,
        pin_memory=torch.cuda.is_available(),
        worker_init_fn=_leave_group,
        multiprocessing_context=_START_METHOD,
    )
    gc.collect()  # a forked loader that collected its parent's garbage would call CUDA, which it may not
    # Each loader is to have one thread, and OpenCV's pool of them does not survive a fork.
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        return iter(loader)
    finally:
        cv2.setNumThreads(threads)


def on_device(batch: Batch, device: torch.device) -> Batch:
    return [tensor.to(device, non_blocking=True) if tensor.ndim > 1 else tensor for tensor in batch]


def _leave_group(_: int) -> None:
    """A signal to the whole process group must not take the loaders away before the last step has its batch."""
    if hasattr(os, "setpgrp"):  # Windows has none
        os.setpgrp()
