"""The one predictor behind evaluation, export and `oct predict`."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal, Self

import cv2
import numpy as np
import torch
from safetensors.torch import load

from retiscreen.engine.device import scoring_device
from retiscreen.io.bundle import Bundle, ModelDescription
from retiscreen.oct import arms
from retiscreen.oct.clinical_reports import REGIONS
from retiscreen.oct.scan import BScan, to_bscans
from retiscreen.oct.settings import Arm, Grid
from retiscreen.oct.volumes import Volume

_SMALLEST_UM2, _SURE = 4000, 0.7
_LEAST_MEASURED = 0.75


class OctDescription(ModelDescription):
    MODALITY: ClassVar[str] = "oct"
    format: int = 1
    modality: Literal["oct"] = "oct"
    arm: Arm
    findings: list[str]
    grid: Grid
    trained_on: list[str] | None = None
    """The `Stack.digest` of each training volume."""


@dataclass(frozen=True)
class Fluid:
    """What the model finds in one volume."""

    mask: np.ndarray
    """(N, H, W) uint8 at the volume's own size: 0, or the finding counted from 1."""
    regions: np.ndarray
    """Likewise: an index into `REGIONS`, or -1 outside the retina."""
    peaks: np.ndarray
    """(N, findings): each B-scan's highest probability."""
    faults: list[str]
    """For each B-scan, why it was not measured, or else empty. One that was not has an empty mask."""
    numbers: np.ndarray

    @property
    def gradable(self) -> np.ndarray:
        """(N,): whether each B-scan was measured."""
        return np.array([not fault for fault in self.faults])

    @property
    def measured(self) -> float:
        """The share of the volume that was measured, by the columns that hold retina and each B-scan's slab."""
        return float(np.average((self.regions >= 0).any(1).mean(1), weights=self._slabs))

    @property
    def has_amounts(self) -> bool:
        """Whether enough was measured for `cubic_mm` to stand for the volume."""
        return self.measured >= _LEAST_MEASURED

    @property
    def reason(self) -> str:
        """Which B-scans were not measured, and why."""
        faults = np.array(self.faults)
        return "; ".join(
            f"{fault} in B-scans {' '.join(map(str, self.numbers[faults == fault]))}"
            for fault in dict.fromkeys(filter(None, self.faults))
        )

    @property
    def _slabs(self) -> np.ndarray:
        """A B-scan's slab reaches halfway to each neighbour, and at the ends as far out."""
        return np.gradient(self.numbers.astype(float)) if len(self.numbers) > 1 else np.ones(1)

    def cubic_mm(self, volume: Volume) -> np.ndarray:
        """(findings, regions), in the B-scans that were measured."""
        findings = self.peaks.shape[1]
        total = np.zeros(findings * len(REGIONS))
        for mask, regions, slab in zip(self.mask, self.regions, self._slabs, strict=True):
            total += slab * np.bincount((mask[mask > 0] - 1) * len(REGIONS) + regions[mask > 0], minlength=len(total))
        return total.reshape(findings, -1) * np.prod(volume.spacing) / 1e9


def without_specks(probabilities: np.ndarray, grid: Grid) -> np.ndarray:
    """A patch over a half stays if it is large enough, and somewhere sure. Speckle and shadows leave the other kind."""
    count, patches, stats, _ = cv2.connectedComponentsWithStats((probabilities > 0.5).view(np.uint8))
    large = stats[:, cv2.CC_STAT_AREA] * grid.depth_um * grid.across_um >= _SMALLEST_UM2
    kept = large & np.isin(range(count), patches[probabilities > _SURE])
    return np.where(kept.take(patches.astype(int)) | (patches == 0), probabilities, 0)


class OctPredictor:
    def __init__(self, bundle: Bundle[OctDescription]) -> None:
        self.bundle, self.description = bundle, bundle.description
        self._device = scoring_device()
        with torch.random.fork_rng(devices=[]):  # making the layers draws random weights
            self.network = arms.build(self.description.arm, len(self.description.findings))
        self.network.load_state_dict(load(bundle.weights))
        self.network.to(self._device).eval()

    @classmethod
    def load(cls, folder: Path | str) -> Self:
        return cls(Bundle.load(Path(folder), OctDescription))

    def predict(self, volume: Volume, bscans: list[BScan] | None = None) -> Fluid:
        """A voxel takes its most probable finding, if that is over a half. `bscans` spares finding the retina again."""
        bscans = bscans or to_bscans(volume, self.description.grid)
        shape = volume.stack.pixels.shape
        masks, regions, peaks = np.zeros(shape, np.uint8), np.zeros(shape, np.int8), []
        for at, bscan in enumerate(bscans):
            values, own = self._score(bscan)
            regions[at] = cv2.resize(own, shape[:0:-1], interpolation=cv2.INTER_NEAREST_EXACT)
            peaks.append(values.max((1, 2)))
            best = np.full(shape[1:], 0.5, np.float32)
            for finding, plane in enumerate(values, 1):
                enlarged = cv2.resize(without_specks(plane, self.description.grid), shape[:0:-1])
                masks[at][(enlarged > best) & (regions[at] >= 0)] = finding
                np.maximum(best, enlarged, out=best)
        faults = [bscan.fault for bscan in bscans]
        return Fluid(masks, regions, np.array(peaks), faults, volume.stack.numbers)

    @torch.inference_mode()
    def _score(self, bscan: BScan) -> tuple[np.ndarray, np.ndarray]:
        """Probabilities (findings, H, W) and regions (H, W) on the grid, from one dense pass over the retina's rows."""
        values = np.zeros((len(self.description.findings), *bscan.image.shape), np.float32)
        regions = np.full(bscan.image.shape, -1, np.int8)
        if bscan.gradable:
            band, rows = bscan.band(bscan.rows, self.description.grid.near_mm), slice(bscan.rows.start, bscan.rows.stop)
            image, location, own = (torch.from_numpy(part)[None].to(self._device) for part in band)
            values[:, rows] = arms.probabilities(self.description.arm, self.network(image, location), own)[0].cpu()
            regions[rows] = band.regions
        return values, regions
