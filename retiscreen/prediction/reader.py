"""Running a bundle's network on crops."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
import torch
from safetensors.torch import load

from retiscreen.engine.device import scoring_device
from retiscreen.fundus.crop import Crop
from retiscreen.io.bundle import Bundle
from retiscreen.models.fused import fused
from retiscreen.models.screener import Screener
from retiscreen.parallel import in_order
from retiscreen.prediction.description import Description

T = TypeVar("T")
R = TypeVar("R")
_MOST_THREADS = 16  # each holds a photograph and its activations


@dataclass(frozen=True)
class Reading:
    logit: float
    evidence: np.ndarray
    """(S, S) uint8, on one scale for all images."""
    maps: dict[str, np.ndarray]
    """The coarse activation maps by name, likewise."""


class Reader:
    """One image at a time and in float32, so that a score never depends on its neighbours."""

    def __init__(self, bundle: Bundle[Description], device: torch.device | None = None) -> None:
        self.device = device or scoring_device()
        self.screener = Screener(bundle.description.architecture)
        self.screener.load_state_dict(load(bundle.weights))
        self.screener.to(self.device).eval()
        self._fused = fused(self.screener, torch.full((1, 4, 64, 64), 255, dtype=torch.uint8, device=self.device))
        self._refines = bundle.description.architecture.arm == "seam_mil"

    @torch.inference_mode()
    def read(self, crop: Crop) -> Reading:
        view = self._fused(torch.from_numpy(crop.pixels()).to(self.device).permute(2, 0, 1)[None])
        evidence, cam, refined = (
            (255 * values[0, 0]).round().byte().cpu().numpy() for values in (view.evidence, view.cam, view.refined)
        )
        return Reading(view.logit.item(), evidence, {"CAM": cam} | ({"Refined CAM": refined} if self._refines else {}))


def map_single_threaded(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map`, for work that reads. It beats all cores on one image, and makes a score the same on any number of them."""
    threads = torch.get_num_threads()
    try:
        yield from in_order(work, items, min(threads, _MOST_THREADS), start=partial(torch.set_num_threads, 1))
    finally:
        torch.set_num_threads(threads)
