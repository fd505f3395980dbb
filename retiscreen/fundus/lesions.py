"""Drawing lesions onto a retina, with their exact outlines.

The shapes follow the textbook descriptions: blood darkens the green channel most, hard exudates are sharp yellow
specks that come in clusters, and cotton-wool spots are pale with soft edges. Sizes are in pixels of a 512 px crop.
"""

from dataclasses import dataclass

import cv2
import numpy as np

LESION_KINDS = ("microaneurysms", "haemorrhages", "hard_exudates", "soft_exudates")
"""In the order of a model's maps. A lesion folder uses the same names."""
_REFERENCE_SIZE = 512
_TYPICAL_DETAIL = 0.022


@dataclass(frozen=True)
class Kind:
    """Each pair is a range to draw from."""

    name: str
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
    most: int
    """Most tries in one eye."""


KINDS = (
    Kind("microaneurysm", (1, 2.6), (0, 0.1), (1, 2), (0.6, 1.1), (-0.08, -0.3), (0.1, 0.6), (0.2, 1), 1.3, 80),
    Kind("haemorrhage", (3, 30), (0.2, 0.9), (1.2, 6), (1, 3), (-0.07, -0.4), (0.1, 0.7), (0.2, 1), 4, 50),
    Kind("large haemorrhage", (20, 70), (0.2, 0.6), (5, 14), (1.5, 5), (-0.25, -0.8), (0.3, 0.8), (0.3, 1), 3, 1),
    Kind("hard exudate", (1.5, 36), (0.4, 2), (0.9, 3), (0.6, 1.3), (0.07, 0.6), (0, 0.7), (0, 1), 2.5, 44),
    Kind("cotton-wool spot", (5, 16), (0.1, 0.4), (2, 5), (2, 4), (0.08, 0.3), (0.1, 0.7), (0.7, 1.5), 1.8, 8),
)


def plant(crop: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw lesions of every kind into an (S, S, 4) crop, as clearly as it shows its vessels. Returns the outline."""
    half = cv2.resize(crop, (_REFERENCE_SIZE // 2,) * 2, interpolation=cv2.INTER_NEAREST)
    green = np.log(half[..., 1] + np.float32(12))
    inside = cv2.erode(half[..., 3], np.ones((9, 9), np.uint8))
    clarity = cv2.mean(np.abs(green - cv2.blur(green, (9, 9))), inside)[0] / _TYPICAL_DETAIL
    strength = np.clip(clarity, 0.6, 1.3) * rng.uniform(0.8, 1.25)
    outlines = [draw(crop, kind, int(rng.integers(kind.most + 1)), strength, rng) for kind in KINDS]
    # An outline takes in the lesion's blurred edge, as a grader's does.
    side = 2 * round(len(crop) / _REFERENCE_SIZE) + 1
    return cv2.blur(np.logical_or.reduce(outlines).astype(np.float32), (side, side)) > 0.2


def draw(crop: np.ndarray, kind: Kind, tries: int, strength: float, rng: np.random.Generator) -> np.ndarray:
    """Draw a patch into the crop at each of `tries` random places that fall on the retina. Returns the outline."""
    size = len(crop)
    outline = np.zeros((size, size), bool)
    tint = strength * np.array([rng.uniform(*kind.red), 1, rng.uniform(*kind.blue)])
    for y, x in rng.integers(0, size, (tries, 2)):
        if not crop[y, x, 3]:
            continue
        shape, density = _patch(kind, size / _REFERENCE_SIZE, rng)
        half = len(shape) // 2
        top, left = max(y - half, 0), max(x - half, 0)
        there = np.s_[top : y + half + 1, left : x + half + 1]
        here = np.s_[top - y + half : size - y + half, left - x + half : size - x + half]
        window = crop[there]
        inside = window[..., 3] > 0
        faintest, boldest = kind.green
        colour = (tint * faintest * (boldest / faintest) ** rng.random()).astype(np.float32)
        gain = np.exp((density[here] * inside)[..., None] * colour)
        window[..., :3] = cv2.convertScaleAbs(window[..., :3] * gain)
        outline[there] |= shape[here] & inside
    return outline


def _patch(kind: Kind, scale: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """An ellipse roughened by noise: its outline, and its density from 0 to about 1."""
    low, high = np.log(kind.radius)
    radius = max(0.8, np.exp(low + (high - low) * rng.random() ** 1.6) * scale)
    stretch = np.sqrt(rng.uniform(1, kind.stretch))
    blur = max(0.3, rng.uniform(*kind.blur) * scale)
    half = int(1.4 * radius * stretch + 2 * blur) + 2
    y, x = np.ogrid[-half : half + 1, -half : half + 1]
    angle = rng.uniform(0, np.pi)
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    distance = np.hypot(along / stretch, across * stretch) / radius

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
