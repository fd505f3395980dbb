"""Running a bundle's network on crops."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
import torch
from safetensors.torch import load
from torch import Tensor

from retiscreen.engine.device import scoring_device
from retiscreen.fundus.crop import Crop
from retiscreen.gradability.judge import Judge
from retiscreen.gradability.verdicts import Verdict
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
    """The network's `View` of one crop. Maps are uint8, on one scale for all images."""

    logit: float
    grade_logits: np.ndarray
    """(4,): grade 1, 2, 3 and 4 or more."""
    evidence: np.ndarray
    """(S, S)"""
    kinds: np.ndarray | None
    """(4, S, S): the evidence for each of `LESION_KINDS`, if the model tells them apart."""
    maps: dict[str, np.ndarray]
    """The coarse activation maps by name."""
    appearance: np.ndarray
    """The features by which the gate tells a foreign picture."""
    verdict: Verdict
    """The gate's, like `poor`."""
    poor: float
    """The probability that the picture has a defect."""


class Reader:
    """One image at a time and in float32, so that a score never depends on its neighbours."""

    def __init__(self, bundle: Bundle[Description], device: torch.device | None = None) -> None:
        self.device = device or scoring_device()
        with torch.random.fork_rng(devices=[]):  # making the layers draws random weights
            self.screener = Screener(bundle.description.architecture)
        self.screener.load_state_dict(load(bundle.weights))
        self.screener.to(self.device).eval()
        self._fused = fused(self.screener, torch.full((1, 4, 64, 64), 255, dtype=torch.uint8, device=self.device))
        self.judge = Judge(bundle.description.gate, self.screener.network.backbone.channels).to(self.device)
        self._refines = bundle.description.architecture.arm == "seam_mil"

    def read(self, crop: Crop) -> Reading:
        return self.read_pixels(crop.pixels())

    @torch.inference_mode()
    def read_pixels(self, pixels: np.ndarray) -> Reading:
        crops = torch.from_numpy(pixels).to(self.device).permute(2, 0, 1)[None]
        view = self._fused(crops)
        judgement = self.judge(crops, view.pooled)
        maps = {"CAM": view.cam} | ({"Refined CAM": view.refined} if self._refines else {})
        return Reading(
            logit=view.logit.item(),
            grade_logits=view.grade_logits[0].cpu().numpy(),
            evidence=_levels(view.evidence[0, 0]),
            kinds=None if view.kinds is None else _levels(view.kinds[0]),
            maps={name: _levels(values[0, 0]) for name, values in maps.items()},
            appearance=judgement.appearance[0].cpu().numpy(),
            verdict=Verdict(int(judgement.verdict)),
            poor=judgement.poor.item(),
        )


def _levels(values: Tensor) -> np.ndarray:
    return (255 * values).round().byte().contiguous().cpu().numpy()


def map_single_threaded(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map`, for work that reads. It beats all cores on one image, and makes a score the same on any number of them."""
    threads = torch.get_num_threads()
    try:
        yield from in_order(work, items, min(threads, _MOST_THREADS), start=partial(torch.set_num_threads, 1))
    finally:
        torch.set_num_threads(threads)
