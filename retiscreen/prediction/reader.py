"""Running a bundle's network on crops."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import TypeVar

import numpy as np
import torch
from safetensors.torch import load
from torch import Tensor

from retiscreen.engine.device import if_out_of_memory, scoring_device, training_dtype, true_float32
from retiscreen.fundus.crop import Crop
from retiscreen.gradability.judge import Judge
from retiscreen.io.bundle import Bundle
from retiscreen.models.fused import fused
from retiscreen.models.screener import Screener
from retiscreen.parallel import in_order
from retiscreen.prediction.batcher import Batcher
from retiscreen.prediction.description import Description
from retiscreen.prediction.reading import Arrays, Reading

T = TypeVar("T")
R = TypeVar("R")
_GPU_BATCH = 8
_MOST_THREADS = 2 * _GPU_BATCH  # each holds a photograph and its activations


class Reader:
    """A score is in float32, and never depends on the images beside it. Any number of threads may call it.

    A CPU takes one image at a time, and a GPU batches of one size.
    """

    def __init__(self, bundle: Bundle[Description], device: torch.device | None = None, outlines: bool = True) -> None:
        """Without `outlines` it is a third quicker, and its evidence is only the coarse map."""
        self.device = device or scoring_device()
        with torch.random.fork_rng(devices=[]):  # making the layers draws random weights
            self.screener = Screener(bundle.description.architecture)
        self.screener.load_state_dict(load(bundle.weights))
        self.screener.eval()
        if not outlines:
            self.screener.outliner = None
        self.judge = Judge(bundle.description.gate).to(self.device)
        self._refines = bundle.description.architecture.arm == "seam_mil"
        with if_out_of_memory(), self._exactly():
            example = torch.full((1, 4, 64, 64), 255, dtype=torch.uint8, device=self.device)
            self._fused = fused(self.screener.to(self.device), example)
        if self._fused.outliner and self.device.type == "cpu":
            # It has no part in the score, and bfloat16 moves a heatmap by about 1% of its scale at most.
            self._fused.outliner.to(training_dtype("auto", self.device))
        self._batcher = Batcher(self.arrays_of_batch, _GPU_BATCH) if self.device.type == "cuda" else None

    def read(self, crop: Crop) -> Reading:
        return self.read_pixels(crop.pixels())

    def read_pixels(self, pixels: np.ndarray) -> Reading:
        return Reading.of(self.arrays(pixels))

    def arrays(self, pixels: np.ndarray) -> Arrays:
        return self._batcher(pixels) if self._batcher else self.arrays_of_batch([pixels])[0]

    @torch.inference_mode()
    def arrays_of_batch(self, batch: list[np.ndarray]) -> list[Arrays]:
        with if_out_of_memory(), self._exactly():
            crops = torch.from_numpy(np.stack(batch)).to(self.device).permute(0, 3, 1, 2)
            arrays = {name: values.cpu().numpy() for name, values in self.tensors(crops).items()}
        return [{name: np.array(values[index]) for name, values in arrays.items()} for index in range(len(batch))]

    def tensors(self, crops: Tensor) -> dict[str, Tensor]:
        """All the work on the device, with no wait for it: what `Reading.of` takes, for each of (B, 4, S, S)."""
        view = self._fused(crops)
        maps = {"evidence": view.evidence[:, 0], "cam": view.cam[:, 0]}
        if self._refines:
            maps["refined"] = view.refined[:, 0]
        if view.kinds is not None:
            maps["kinds"] = view.kinds
        levels = {name: (255 * values).round().byte().contiguous() for name, values in maps.items()}
        return levels | self.judge(crops, view.pooled)._asdict() | {"grade_logits": view.grade_logits}

    def _exactly(self) -> AbstractContextManager[None]:
        return true_float32() if self.device.type == "cuda" else nullcontext()


ReaderOf = Callable[[Bundle[Description]], Reader]


def map_single_threaded(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map`, for work that reads. It beats all cores on one image, and makes a score the same on any number of them."""
    threads = torch.get_num_threads()
    # A thread that waits for a GPU needs no core, and the next batch must be ready when one ends.
    workers = _MOST_THREADS if scoring_device().type == "cuda" else min(threads, _MOST_THREADS)
    try:
        yield from in_order(work, items, workers, start=partial(torch.set_num_threads, 1))
    finally:
        torch.set_num_threads(threads)
