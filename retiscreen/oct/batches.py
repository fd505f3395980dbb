"""Training batches: the retina of a few B-scans, with what is said of them. Each depends on the seed and step alone."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from retiscreen.errors import RetiscreenError
from retiscreen.oct.cases import Case
from retiscreen.oct.clinical_reports import REGIONS, Statement, statements_on
from retiscreen.oct.prepared import Prepared
from retiscreen.oct.scan import BScan
from retiscreen.oct.semantic import encode

SCANS, STEP = 4, 4
"""B-scans in a batch, and pixels from one patch that is trained on to the next."""
_DARK, _DARKER = 0.4, 0.14  # on the scale from the vitreous to the brighter layers
_WIDER, _TALLER = (0.8, 1.2), (0.8, 1.35)
_ROUNDED_TO = 16  # pixels, since each new shape costs the convolutions a new plan


class Batch(NamedTuple):
    image: Tensor
    location: Tensor
    regions: Tensor
    """(B, h, w), of the pixels that are trained on. Likewise the next two."""
    truth: Tensor
    darkness: Tensor
    """Above 0 where a pixel could be fluid: dark, and darker than its layer usually is."""
    bits: Tensor
    """(B, findings, 6)"""
    bags: Tensor
    """(statements, B, findings, regions): where each statement says that its finding is."""


class Batches(Dataset[Sequence[Tensor]]):
    def __init__(self, prepared: Prepared, seed: int, with_truth: bool) -> None:
        """Without `with_truth`, no mask is opened."""
        self._prepared, self._seed, self._with_truth = prepared, seed, with_truth
        self._findings = len(prepared.cases.settings.vocabulary.findings)
        self._known: list[tuple[Case, list[tuple[int, int]]]] = []
        for case in prepared.cases.of("train"):
            numbers = enumerate(prepared.numbers(case))
            known = [(at, n) for at, n in numbers if (case.masks if with_truth else statements_on(n, case.report))]
            self._known += [(case, known)] if known else []
        if not self._known:
            raise RetiscreenError(
                f"no training volume has {'masks: set oct_prepare.masks' if with_truth else 'a report and a retina'}"
            )

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([self._seed, step])
        chosen = self._choose(rng)
        pairs = [_augmented(*self._prepared.bscan(case, at, self._with_truth), rng) for case, at, _ in chosen]
        height = _rounded(max(len(bscan.rows) for bscan, _ in pairs) + STEP - 1)
        width = _rounded(max(bscan.image.shape[1] for bscan, _ in pairs))
        near_mm = self._prepared.cases.settings.grid.near_mm
        parts = [
            _cut(*pair, max(0, pair[0].rows.start - int(rng.integers(STEP))), height, width, near_mm) for pair in pairs
        ]

        said = [statements_on(number, case.report) for case, _, number in chosen]
        stated: list[Statement] = [s for s in dict.fromkeys(s for own in said for s in own) if s.finding is not None]
        bags = np.zeros((len(stated), SCANS, self._findings, len(REGIONS)), bool)
        for bag, statement in zip(bags, stated, strict=True):
            bag[[statement in own for own in said], statement.finding] = statement.regions
        bits = np.stack([encode(own, self._findings) for own in said])
        return Batch(*map(torch.from_numpy, (*map(np.stack, zip(*parts, strict=True)), bits, bags)))

    def _choose(self, rng: np.random.Generator) -> list[tuple[Case, int, int]]:
        """A finding that is reported of a whole volume may be in any B-scan, so it gets several, spread over it."""
        chosen: list[tuple[Case, int, int]] = []
        while len(chosen) < SCANS:
            case, known = self._known[rng.integers(len(self._known))]
            anywhere = not self._with_truth and any(s.bscan is None and s.finding is not None for s in case.report)
            count = min(SCANS - 1, SCANS - len(chosen)) if anywhere else 1
            chosen += [(case, *known[int((part + rng.random()) * len(known) / count)]) for part in range(count)]
        return chosen


def _cut(
    bscan: BScan, truth: np.ndarray, start: int, height: int, width: int, near_mm: float
) -> tuple[np.ndarray, ...]:
    """The first five parts of a batch, for one B-scan."""
    band, spare = bscan.band(range(start, start + height), near_mm), width - truth.shape[1]
    darkness = np.minimum(_DARK, bscan.usual() - _DARKER) - bscan.smoothed

    def sampled(values: np.ndarray, outside: int) -> np.ndarray:
        return np.pad(values, ((0, height - len(values)), (0, spare)), constant_values=outside)[::STEP, ::STEP]

    return (
        *(np.pad(values, ((0, 0), (0, 0), (0, spare)), "edge") for values in (band.image, band.location)),
        sampled(band.regions, -1),
        *(sampled(values[start : start + height], 0) for values in (truth, darkness)),
    )


def _augmented(bscan: BScan, truth: np.ndarray, rng: np.random.Generator) -> tuple[BScan, np.ndarray]:
    """Stretched, perhaps mirrored, and a little brighter or darker. Each pixel keeps its region."""
    (height, width), side = truth.shape, int(rng.choice((-1, 1)))
    size = round(width * rng.uniform(*_WIDER)), round(height * rng.uniform(*_TALLER))
    columns = ((np.arange(size[0]) + 0.5) * width / size[0]).astype(int)[::side]
    image = cv2.resize(bscan.image.astype(np.float32), size)[:, ::side] * rng.uniform(0.85, 1.15) + rng.uniform(
        -0.04, 0.04
    )
    offsets = bscan.offsets[:, columns] * [[side], [rng.choice((-1, 1))]]
    truth = cv2.resize(truth, size, interpolation=cv2.INTER_NEAREST_EXACT)[:, ::side]
    return BScan(image, bscan.surfaces[:, columns] * size[1] / height, offsets), truth


def _rounded(pixels: int) -> int:
    return -(-pixels // _ROUNDED_TO) * _ROUNDED_TO
