"""The one predictor behind evaluation, export and `oct predict`."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal, Self

import cv2
import numpy as np
import torch
from safetensors.torch import load

from retiscreen.engine.device import scoring_device, true_float32
from retiscreen.io.bundle import Bundle, ModelDescription
from retiscreen.oct import arms, marks
from retiscreen.oct.clinical_reports import REGIONS
from retiscreen.oct.plausibility import faults_in_words
from retiscreen.oct.scan import BScan, to_bscans
from retiscreen.oct.settings import Arm, Grid
from retiscreen.oct.volumes import Volume

_LEAST_MEASURED = 0.75


class OctDescription(ModelDescription):
    MODALITY: ClassVar[str] = "oct"
    format: int = 2
    modality: Literal["oct"] = "oct"
    arm: Arm
    findings: list[str]
    grid: Grid
    threshold: float = marks.DEFAULT_THRESHOLD
    """A finding is marked in a B-scan whose score for it reaches this. Format 1 has none."""
    trained_on: list[str] | None = None
    """The digests of the training volumes. Format 1 does not say."""


@dataclass(frozen=True)
class Fluid:
    """What the model finds in one volume."""

    mask: np.ndarray
    """(N, H, W) uint8 at the volume's own size: 0, or the finding counted from 1."""
    regions: np.ndarray
    """Likewise: an index into `REGIONS`, or -1 outside the retina."""
    peaks: np.ndarray
    """(N, findings): each B-scan's score, from 0 to 1."""
    faults: list[str]
    """For each B-scan, why it was not measured, or else empty. One that was not has an empty mask."""
    numbers: np.ndarray
    slabs: np.ndarray
    """As the volume's stack gives them."""

    @property
    def gradable(self) -> np.ndarray:
        """(N,): whether each B-scan was measured."""
        return np.array([not fault for fault in self.faults])

    @property
    def measured(self) -> float:
        """The share of the volume that was measured, by the columns that hold retina and each B-scan's slab."""
        return float(np.average((self.regions >= 0).any(1).mean(1), weights=self.slabs))

    @property
    def has_amounts(self) -> bool:
        """Whether enough was measured for `cubic_mm` to stand for the volume."""
        return self.measured >= _LEAST_MEASURED

    @property
    def reason(self) -> str:
        """Which B-scans were not measured, and why."""
        return faults_in_words(self.faults, self.numbers)

    def cubic_mm(self, volume: Volume) -> np.ndarray:
        """(findings, regions), in the B-scans that were measured."""
        findings = self.peaks.shape[1]
        total = np.zeros(findings * len(REGIONS))
        for mask, regions, slab in zip(self.mask, self.regions, self.slabs, strict=True):
            total += slab * np.bincount((mask[mask > 0] - 1) * len(REGIONS) + regions[mask > 0], minlength=len(total))
        return total.reshape(findings, -1) * np.prod(volume.spacing) / 1e9


class OctPredictor:
    def __init__(self, bundle: Bundle[OctDescription]) -> None:
        self.bundle, self.description = bundle, bundle.description
        self._device = scoring_device()
        self._is_format_1 = self.description.format == 1
        with torch.random.fork_rng(devices=[]):  # making the layers draws random weights
            self.network = arms.build(self.description.arm, len(self.description.findings), self._is_format_1)
        self.network.load_state_dict(load(bundle.weights))
        self.network.to(self._device).eval()

    @classmethod
    def load(cls, folder: Path | str) -> Self:
        return cls(Bundle.load(Path(folder), OctDescription))

    def predict(self, volume: Volume, bscans: list[BScan] | None = None) -> Fluid:
        """A voxel takes its most probable finding, if that is over a half. `bscans` spares finding the retina again."""
        grid, stack = self.description.grid, volume.stack
        bscans = bscans or to_bscans(volume, grid)
        size = stack.pixels.shape[:0:-1]
        masks, regions = np.zeros(stack.pixels.shape, np.uint8), np.zeros(stack.pixels.shape, np.int8)
        peaks = []
        for at, bscan in enumerate(bscans):
            values = self.probabilities(bscan)
            own = bscan.band(range(len(bscan.image)), grid.near_mm).regions
            regions[at] = cv2.resize(own, size, interpolation=cv2.INTER_NEAREST_EXACT)
            peaks.append(self.scores(values))
            best = np.full(size[::-1], 0.5, np.float32)
            for finding, plane in enumerate(values, 1):
                enlarged = cv2.resize(self._kept(plane), size)
                masks[at][(enlarged > best) & (regions[at] >= 0)] = finding
                np.maximum(best, enlarged, out=best)
        return Fluid(masks, regions, np.array(peaks), [bscan.fault for bscan in bscans], stack.numbers, stack.slabs)

    def probabilities(self, bscan: BScan) -> np.ndarray:
        """(findings, H, W) on the grid, from one pass over the retina."""
        values = np.zeros((len(self.description.findings), *bscan.image.shape), np.float32)
        if not bscan.gradable:
            return values
        if self._is_format_1:
            values[:, bscan.rows.start : bscan.rows.stop] = self._pass(bscan, bscan.rows)
            return values
        flat, rows = bscan.flattened()
        found = marks.one_kind_a_pocket(self._pass(flat, range(len(rows))))
        np.put_along_axis(values, rows[None], found, 1)
        return values

    def scores(self, values: np.ndarray) -> np.ndarray:
        """(findings,): what the threshold is held against."""
        sure = values if self._is_format_1 else [marks.sureness(plane, self.description.grid) for plane in values]
        return np.asarray(np.max(sure, (1, 2)).clip(0, 1))

    def _kept(self, plane: np.ndarray) -> np.ndarray:
        if self._is_format_1:
            return marks.without_specks(plane, self.description.grid)
        return marks.above_threshold(plane, self.description.threshold, self.description.grid)

    @torch.inference_mode()
    def _pass(self, bscan: BScan, rows: range) -> np.ndarray:
        band = bscan.band(rows, self.description.grid.near_mm, arms.margin(self.network))
        parts = (torch.from_numpy(part)[None].to(self._device) for part in band)
        with true_float32():
            return arms.probabilities(self.description.arm, self.network, *parts)[0].cpu().numpy()
