"""Training batches: the retina of a few B-scans, with what is said of them. Each depends on the seed and step alone."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from retiscreen.errors import RetiscreenError
from retiscreen.oct import augment
from retiscreen.oct.augment import Example
from retiscreen.oct.cases import Case
from retiscreen.oct.clinical_reports import REGIONS, Statement, statements_on
from retiscreen.oct.prepared import Prepared
from retiscreen.oct.scan import BScan
from retiscreen.oct.semantic import encode
from retiscreen.oct.settings import Grid, Vocabulary, plain

SCANS = 4
"""B-scans in a batch."""
_DARK, _DARKER, _SOFTNESS = 0.45, 0.14, 0.07  # on the scale from the vitreous to the brighter layers
_WITH_CYSTS, _WITH_SUBRETINAL = 0.4, 0.2  # shares of the B-scans
_ROUNDED_TO = 16, 64  # pixels, since each new shape costs the convolutions a new plan


class Batch(NamedTuple):
    image: Tensor
    location: Tensor
    regions: Tensor
    """(B, h, w). This and the next three are as in `Example`."""
    truth: Tensor
    darkness: Tensor
    drawn: Tensor
    drawn_as: Tensor
    """(3, findings): the findings that each value of `drawn` may stand for."""
    bits: Tensor
    """(B, findings, 6)"""
    bags: Tensor
    """(statements, B, findings, regions): where each statement says that its finding is."""


class Batches(Dataset[Sequence[Tensor]]):
    def __init__(self, prepared: Prepared, seed: int, with_truth: bool, with_drawn: bool = False) -> None:
        """Without `with_truth`, no mask is opened."""
        self._prepared, self._seed, self._with_truth = prepared, seed, with_truth
        self._with_drawn, self._grid = with_drawn, prepared.cases.settings.grid
        self._findings = len(prepared.cases.settings.vocabulary.findings)
        self._drawn_as = drawn_as(prepared.cases.settings.vocabulary)
        self._known: list[tuple[Case, list[tuple[int, int]]]] = []
        for case in prepared.cases.of("train"):
            numbers = enumerate(prepared.numbers(case))
            known = [(at, n) for at, n in numbers if (case.masks if with_truth else statements_on(n, case.report))]
            self._known += [(case, known)] if known else []
        if not self._known:
            raise RetiscreenError(
                f"no training volume has {'masks: set oct_prepare.masks' if with_truth else 'a report and a retina'}"
            )
        # A volume of many B-scans has more to teach than a single line, but its B-scans are much alike.
        weights = np.sqrt([len(known) for _, known in self._known])
        self._shares = weights / weights.sum()

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([self._seed, step])
        chosen = self._choose(rng)
        examples = [self._augmented(case, at, rng) for case, at, _ in chosen]
        size = -(-np.max([example.image.shape for example in examples], 0) // _ROUNDED_TO) * _ROUNDED_TO
        parts = [self._padded(example, *size) for example in examples]

        said = [statements_on(number, case.report) for case, _, number in chosen]
        stated: list[Statement] = [s for s in dict.fromkeys(s for own in said for s in own) if s.finding is not None]
        bags = np.zeros((len(stated), SCANS, self._findings, len(REGIONS)), bool)
        for bag, statement in zip(bags, stated, strict=True):
            bag[[statement in own for own in said], statement.finding] = statement.regions
        bits = np.stack([encode(own, self._findings) for own in said])
        return Batch(*map(torch.from_numpy, (*map(np.stack, zip(*parts, strict=True)), self._drawn_as, bits, bags)))

    def _augmented(self, case: Case, at: int, rng: np.random.Generator) -> Example:
        example = augment.stretched(to_example(*self._prepared.bscan(case, at, self._with_truth), self._grid), rng)
        for share, draw in ((_WITH_SUBRETINAL, augment.with_subretinal_fluid), (_WITH_CYSTS, augment.with_cysts)):
            if self._with_drawn and rng.random() < share:
                example = draw(example, self._grid, rng)
        return augment.as_another_maker(example, rng)

    def _padded(self, example: Example, height: int, width: int) -> tuple[np.ndarray, ...]:
        """The first six parts of a batch, for one B-scan."""
        band = BScan(example.image, example.surfaces, example.offsets).band(range(height), self._grid.near_mm)
        below, right = (0, height - len(example.image)), (0, width - example.image.shape[1])
        return (
            *(np.pad(values, ((0, 0), (0, 0), right), "edge") for values in (band.image, band.location)),
            np.pad(example.regions, (below, right), constant_values=-1),
            *(np.pad(values, (below, right)) for values in (example.truth, example.darkness, example.drawn)),
        )

    def _choose(self, rng: np.random.Generator) -> list[tuple[Case, int, int]]:
        """A finding that is reported of a whole volume may be in any B-scan, so it gets several, spread over it."""
        chosen: list[tuple[Case, int, int]] = []
        while len(chosen) < SCANS:
            case, known = self._known[rng.choice(len(self._known), p=self._shares)]
            anywhere = not self._with_truth and any(s.bscan is None and s.finding is not None for s in case.report)
            count = min(SCANS - 1, SCANS - len(chosen)) if anywhere else 1
            chosen += [(case, *known[int((part + rng.random()) * len(known) / count)]) for part in range(count)]
        return chosen


def to_example(bscan: BScan, truth: np.ndarray, grid: Grid) -> Example:
    flat, rows = bscan.flattened()
    smoothed = flat.smoothed
    dark, darker = (((level - smoothed) / _SOFTNESS).clip(-1, 1) for level in (_DARK, flat.usual() - _DARKER))
    darkness = np.minimum(dark, darker.clip(0))
    regions = flat.band(range(len(flat.image)), grid.near_mm).regions
    truth = np.take_along_axis(truth, rows, 0)
    return Example(flat.image, flat.surfaces, flat.offsets, regions, darkness, truth, np.zeros_like(truth))


def drawn_as(vocabulary: Vocabulary) -> np.ndarray:
    """Drawn subretinal fluid is the finding of that name, and drawn cysts are any other. Failing that, any will do."""
    names = (plain(" ".join([name, *others])) for name, others in vocabulary.findings.items())
    subretinal = np.array([bool(re.search(r"sub ?retinal|\bsrf\b", own)) for own in names])
    allowed = np.zeros((3, len(subretinal)), bool)
    allowed[augment.CYST] = ~subretinal | subretinal.all()
    allowed[augment.SUBRETINAL] = subretinal | ~subretinal.any()
    return allowed
