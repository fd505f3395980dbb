"""Drawing lesions onto a retina, with their exact outlines.

The shapes follow the textbook descriptions: blood darkens the green channel most, hard exudates are sharp yellow
specks that come in clusters, and cotton-wool spots are pale with soft edges. Sizes are in pixels of a 512 px crop.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from retiscreen.fundus.augment import Window

LESION_KINDS = ("microaneurysms", "haemorrhages", "hard_exudates", "soft_exudates")
"""In the order of a model's maps. A lesion folder uses the same names."""
MICROANEURYSM, HAEMORRHAGE, HARD_EXUDATE, SOFT_EXUDATE = range(1, 5)
_REFERENCE_SIZE = 512
_TYPICAL_DETAIL = 0.022
_CLARITY = (0.6, 1.3)
_EARLY_DOTS = (3, 30)
_EARLY_STRENGTH = 1.1


@dataclass(frozen=True)
class Kind:
    """Each pair is a range to draw from."""

    number: int
    """Its place in `LESION_KINDS`, from 1."""
    radius: tuple[float, float]
    roughness: tuple[float, float]
    """0 is an ellipse; at about 1 the patch breaks into separate specks."""
    grain: tuple[float, float]
    """Size of the irregularities."""
    blur: tuple[float, float]
    green: tuple[float, float]
    """Log change of the green channel, from faintest to boldest."""
    red: tuple[float, float]
    """Change of the red channel, as a share of green's. Likewise blue."""
    blue: tuple[float, float]
    stretch: float

    @property
    def is_dot(self) -> bool:
        return self.number == MICROANEURYSM


_DOT = Kind(MICROANEURYSM, (0.7, 1.7), (0, 0), (1, 1), (0, 0), (-0.09, -0.32), (0.15, 0.65), (0.3, 1.4), 1.4)
_COTTON_WOOL = Kind(SOFT_EXUDATE, (5, 20), (0.1, 0.4), (2, 5), (2, 4), (0.1, 0.4), (0.2, 0.7), (0.8, 2.2), 1.8)
_POOL = Kind(HAEMORRHAGE, (20, 70), (0.2, 0.6), (5, 14), (1.5, 5), (-0.25, -0.8), (0.3, 0.8), (0.3, 1), 3)
_BLOT = Kind(HAEMORRHAGE, (3, 30), (0.2, 0.9), (1.2, 6), (1, 3), (-0.07, -0.4), (0.1, 0.7), (0.2, 1.4), 4)
_PLAQUE = Kind(HARD_EXUDATE, (20, 70), (0.3, 0.7), (4, 10), (0.8, 1.4), (0.55, 1.1), (0.2, 0.6), (-0.3, 0.8), 1.8)
_SPECKS = Kind(HARD_EXUDATE, (1.5, 36), (0.4, 2), (0.9, 3), (0.6, 1.3), (0.07, 0.6), (0, 0.7), (0, 1.3), 2.5)

_EARLY = {_DOT: 1, _COTTON_WOOL: 0.08, _BLOT: 0.4, _SPECKS: 0.18}
"""Tries for each microaneurysm in an eye with early disease. Later kinds are drawn over earlier ones."""
_CROWDED = {
    _DOT: 400,
    replace(_COTTON_WOOL, green=(0.16, 0.5)): 12,
    _POOL: 1,
    replace(_BLOT, radius=(2, 24), green=(-0.22, -0.55)): 50,
    _PLAQUE: 2,
    replace(_SPECKS, green=(0.19, 0.75)): 44,
}
"""Most tries in a crowded eye. None is very faint, or the outliner would mark shadows that no grader outlines."""


def plant_many(crop: np.ndarray, window: Window, rng: np.random.Generator) -> np.ndarray:
    """Crowd a square window of an (S, S, 4) crop with lesions of every kind, as clear as the crop's vessels.

    Returns the window's outline, in which a lesion's pixels hold its kind's number.
    """
    pixels = crop[window]
    scale = len(crop) / _REFERENCE_SIZE
    # Lesions stop shrinking with the crop at about a pixel, so a small crop has room for fewer microaneurysms.
    shares = [(len(pixels) / max(len(crop), _REFERENCE_SIZE * kind.is_dot)) ** 2 for kind in _CROWDED]
    tries = rng.binomial([rng.integers(most + 1) for most in _CROWDED.values()], shares)
    return _plant(pixels, zip(_CROWDED, tries, strict=True), scale, np.clip(_clarity(crop), *_CLARITY), rng)


def plant_few(crop: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw early disease into an (S, S, 4) crop. Returns the outline, as `plant_many` does."""
    dots = np.exp(rng.uniform(*np.log(_EARLY_DOTS)))
    tries = rng.poisson([dots * for_each for for_each in _EARLY.values()])
    return _plant(crop, zip(_EARLY, tries, strict=True), len(crop) / _REFERENCE_SIZE, _EARLY_STRENGTH, rng)


def _clarity(crop: np.ndarray) -> float:
    """How much fine detail it shows, where 1 is typical."""
    half = cv2.resize(crop, (_REFERENCE_SIZE // 2,) * 2, interpolation=cv2.INTER_NEAREST)
    green = np.log(half[..., 1] + np.float32(12))
    inside = cv2.erode(half[..., 3], np.ones((9, 9), np.uint8))
    return cv2.mean(np.abs(green - cv2.blur(green, (9, 9))), inside)[0] / _TYPICAL_DETAIL


def _plant(
    pixels: np.ndarray, tries: Iterable[tuple[Kind, int]], scale: float, strength: float, rng: np.random.Generator
) -> np.ndarray:
    strength *= rng.uniform(0.8, 1.25)
    numbers = np.zeros(pixels.shape[:2], np.uint8)
    side = 2 * round(scale) + 1
    for kind, count in tries:
        outline = _draw(pixels, kind, count, scale, strength, rng)
        if not kind.is_dot:
            # An outline takes in the lesion's blurred edge, as a grader's does.
            outline = cv2.blur(outline.astype(np.float32), (side, side)) > 0.2
        numbers[outline] = kind.number
    return numbers


def _draw(
    pixels: np.ndarray, kind: Kind, tries: int, scale: float, strength: float, rng: np.random.Generator
) -> np.ndarray:
    """Draw a patch at each of `tries` random places that fall on the retina. Returns the outline."""
    size = len(pixels)
    outline = np.zeros((size, size), bool)
    tint = strength * np.array([rng.uniform(*kind.red), 1, rng.uniform(*kind.blue)])
    for y, x in rng.integers(0, size, (tries, 2)):
        if not pixels[y, x, 3]:
            continue
        shape, density = (_dot if kind.is_dot else _patch)(kind, scale, rng)
        half = len(shape) // 2
        top = max(y - half, 0)
        left = max(x - half, 0)
        there = np.s_[top : y + half + 1, left : x + half + 1]
        here = np.s_[top - y + half : size - y + half, left - x + half : size - x + half]
        under = pixels[there]
        inside = under[..., 3] > 0
        faintest, boldest = kind.green
        colour = (tint * faintest * (boldest / faintest) ** rng.random()).astype(np.float32)
        gain = np.exp((density[here] * inside)[..., None] * colour)
        under[..., :3] = cv2.convertScaleAbs(under[..., :3] * gain)
        outline[there] |= shape[here] & inside
    return outline


def _dot(kind: Kind, scale: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A Gaussian spot that lies anywhere within its pixel: its outline and its density."""
    radius = max(0.6, np.exp(rng.uniform(*np.log(kind.radius))) * scale)
    stretch = np.sqrt(rng.uniform(1, kind.stretch))
    distance = _ellipse(stretch, int(3 * radius) + 1, rng.uniform(-0.5, 0.5, 2), rng) / radius
    density = np.exp(-0.5 * distance**2).astype(np.float32)
    return density > 0.4, density


def _ellipse(stretch: float, half: int, centre: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each pixel's distance from `centre`, in a square of side 2 * `half` + 1 that is stretched in any direction."""
    steps = np.arange(-half, half + 1)
    y = steps[:, None] - centre[0]
    x = steps - centre[1]
    angle = rng.uniform(0, np.pi)
    along = x * np.cos(angle) + y * np.sin(angle)
    across = y * np.cos(angle) - x * np.sin(angle)
    return np.hypot(along / stretch, across * stretch)


def _patch(kind: Kind, scale: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """An ellipse roughened by noise: its outline, and its density from 0 to about 1."""
    low, high = np.log(kind.radius)
    radius = max(0.8, np.exp(low + (high - low) * rng.random() ** 1.6) * scale)
    stretch = np.sqrt(rng.uniform(1, kind.stretch))
    blur = max(0.3, rng.uniform(*kind.blur) * scale)
    half = int(1.4 * radius * stretch + 2 * blur) + 2
    distance = _ellipse(stretch, half, np.zeros(2), rng) / radius

    grain = max(0.6, rng.uniform(*kind.grain) * scale)
    noise = (_noise(len(distance), grain, rng) + 0.6 * _noise(len(distance), 2.5 * grain, rng)) / 1.17
    roughness = rng.uniform(*kind.roughness)
    height = 1 - distance**2 + roughness * (noise - max(roughness - 0.6, 0))
    shape = (height > 0) & (distance < 1.4)
    density = shape * (0.45 + 0.65 * np.tanh(height.clip(0)))
    return shape, cv2.GaussianBlur(density.astype(np.float32), (0, 0), blur)


def _noise(side: int, grain: float, rng: np.random.Generator) -> np.ndarray:
    """Smooth noise of about unit variance, whose bumps are about `grain` pixels in radius."""
    cells = int(side / (2 * grain)) + 2
    return 1.15 * cv2.resize(
        rng.standard_normal((cells, cells), np.float32), (side, side), interpolation=cv2.INTER_CUBIC
    )
