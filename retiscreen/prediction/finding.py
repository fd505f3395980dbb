"""What a model says of one photograph."""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from retiscreen.fundus.crop import Crop
from retiscreen.fundus.decode import Photograph
from retiscreen.fundus.geometry import Geometry
from retiscreen.fundus.lesions import LESION_KINDS
from retiscreen.prediction.decisions import Decisions, median_grade
from retiscreen.prediction.reading import Reading

_FAMILIES = ((0, 1), (2, 3))  # of LESION_KINDS: the red, and the bright


@dataclass(frozen=True)
class Finding:
    crop: Crop
    photograph: Photograph
    reading: Reading
    decisions: Decisions
    threshold: float

    @cached_property
    def probability(self) -> float:
        """Of referable disease."""
        return float(self.decisions.calibration.probability(self.reading.logit))

    @property
    def referable(self) -> bool:
        return self.probability >= self.threshold

    @cached_property
    def grade_probabilities(self) -> np.ndarray | None:
        """(5,), or None if the model gives no grades."""
        grades = self.decisions.grades
        return grades.probabilities(self.probability, self.reading.grade_logits) if grades else None

    @property
    def predicted_grade(self) -> int | None:
        return None if self.grade_probabilities is None else int(median_grade(self.grade_probabilities))

    @property
    def evidence(self) -> np.ndarray:
        """(S, S) uint8 over the crop, on one scale for all images."""
        return self.reading.evidence

    @cached_property
    def mask_level(self) -> int:
        return self.decisions.mask_level_of(self.evidence)

    @cached_property
    def marked(self) -> np.ndarray:
        """(S, S) bool: the mask on the crop."""
        return (self.evidence >= self.mask_level) & self.referable

    @property
    def lesion_fraction(self) -> float:
        """The share of the retina in the mask."""
        return int(np.count_nonzero(self.marked)) / self.crop.geometry.retina_area(len(self.evidence))

    @property
    def lesion_counts(self) -> dict[str, int] | None:
        """The mask's patches by kind, or None if the model tells no kinds."""
        return None if self._lesions is None else dict(zip(LESION_KINDS, self._lesions[1], strict=True))

    @property
    def marked_kinds(self) -> np.ndarray | None:
        """(S, S) uint8: `marked` with each lesion's kind, counted from 1. None if the model tells no kinds."""
        return None if self._lesions is None else self._lesions[0]

    def heatmap(self) -> np.ndarray:
        """The evidence over the whole frame, at the model's resolution."""
        geometry = self.crop.geometry
        return geometry.to_frame(self.evidence, geometry.frame_size(len(self.evidence)))

    def mask(self, frame: tuple[int, int] | None = None) -> np.ndarray:
        """0 or 255 at the photograph's size, or at another (width, height). Empty unless the eye is referable."""
        geometry = self.crop.geometry
        frame = frame or (geometry.width, geometry.height)
        if not self.referable:
            return np.zeros(frame[::-1], np.uint8)
        return (geometry.to_frame(self.evidence, frame) >= self.mask_level).view(np.uint8) * np.uint8(255)

    def kinds(self, mask: np.ndarray | None = None) -> np.ndarray | None:
        """A `mask` with each lesion's kind for its value, counted from 1. None if the model tells no kinds."""
        if self._lesions is None:
            return None
        mask = self.mask() if mask is None else mask
        numbered = np.zeros_like(mask)
        points = cv2.findNonZero(mask)
        if points is not None:
            x, y = points.reshape(-1, 2).astype(int).T
            on_crop = self._lesions[0]
            # A pixel of the photograph may take its evidence from the crop's pixel beside its own.
            widened = np.where(on_crop, on_crop, cv2.dilate(on_crop, np.ones((3, 3), np.uint8)))
            numbered[y, x] = widened[self._on_crop(x, y, mask.shape)]
        return numbered

    @cached_property
    def _lesions(self) -> tuple[np.ndarray, list[int]] | None:
        return None if self.reading.kinds is None else lesions_by_kind(self.marked, self.reading.kinds)

    def _on_crop(self, x: np.ndarray, y: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, ...]:
        geometry, size = self.crop.geometry, len(self.evidence)
        down = ((y + 0.5) * geometry.height / shape[0] - geometry.centre_y) / geometry.radius_y
        across = ((x + 0.5) * geometry.width / shape[1] - geometry.centre_x) / geometry.radius_x
        return tuple(((along + 1) * size / 2).astype(int).clip(0, size - 1) for along in (down, across))


def lesions_by_kind(marked: np.ndarray, kinds: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """Each marked pixel's kind from 1, and how many lesions of each. A patch of one colour is one lesion."""
    numbered = np.zeros(marked.shape, np.uint8)
    counts = np.zeros(len(kinds), int)
    if not marked.any():
        return numbered, counts.tolist()
    red, bright = (kinds[list(family)].sum(0, np.uint16) for family in _FAMILIES)
    for family, own in zip(_FAMILIES, (marked & (red >= bright), marked & (red < bright)), strict=True):
        total, patches = cv2.connectedComponents(own.view(np.uint8))
        votes = [np.bincount(patches[own], kinds[kind][own], total) for kind in family]
        winners = np.take(family, np.argmax(votes, 0))
        numbered[own] = winners[patches[own]] + 1
        counts += np.bincount(winners[1:], minlength=len(kinds))
    return numbered, counts.tolist()


@dataclass(frozen=True)
class Original:
    """A photograph's file, its pixels as they were decoded for the crop, and where its field of view lies."""

    data: bytes
    photograph: Photograph
    geometry: Geometry


@dataclass(frozen=True)
class Prediction:
    image: str
    status: str
    """`ok`, `ungradable` or `unreadable`."""
    reason: str = ""
    """Why it is not `ok`, or what is wrong with a poor picture in which disease is plain."""
    finding: Finding | None = None
    """None unless the status is `ok` or the eye is referred, so an ungraded eye never reads as healthy."""
    original: Original | None = field(default=None, repr=False)
    """None if it is `unreadable`."""
