"""Changes to a flattened B-scan for training: its shape, the look of another maker, and drawn fluid."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from retiscreen.oct.settings import Grid

Random = np.random.Generator
CYST, SUBRETINAL = 1, 2
_WIDER, _TALLER = (0.75, 1.15), (0.8, 1.3)
_EPITHELIUM_UM = 24, 40
_FLUID_BRIGHTNESS = 0.6  # at most, as a share of the tissue that it replaces


@dataclass(frozen=True)
class Example:
    """All but `surfaces` and `offsets` are (H, W). Each pixel keeps what is known of it, wherever it is moved."""

    image: np.ndarray
    surfaces: np.ndarray
    offsets: np.ndarray
    regions: np.ndarray
    darkness: np.ndarray
    """1 where a pixel is dark, and darker than its layer usually is; 0 if it is only dark; -1 if it is bright."""
    truth: np.ndarray
    """The finding counted from 1, or 0 everywhere if the masks are not to be seen."""
    drawn: np.ndarray
    """0, or which fluid was drawn there: `CYST` or `SUBRETINAL`. Such a pixel is in no region."""

    def warped(self, rows: np.ndarray, columns: np.ndarray, surfaces: np.ndarray) -> "Example":
        """`rows` (h, w) and `columns` (w,) say where each new pixel comes from."""
        maps = np.broadcast_to(columns, rows.shape).astype(np.float32), rows.astype(np.float32)

        def moved(plane: np.ndarray, how: int) -> np.ndarray:
            return cv2.remap(plane, *maps, how, borderMode=cv2.BORDER_REPLICATE)

        image, darkness = (moved(plane, cv2.INTER_LINEAR) for plane in (self.image, self.darkness))
        regions, truth, drawn = (moved(plane, cv2.INTER_NEAREST) for plane in (self.regions, self.truth, self.drawn))
        return Example(image, surfaces, self.offsets[:, columns], regions, darkness, truth, drawn)


def stretched(example: Example, rng: Random) -> Example:
    """And perhaps mirrored."""
    height, width = example.image.shape
    wider, taller, side = rng.uniform(*_WIDER), rng.uniform(*_TALLER), int(rng.choice((-1, 1)))
    columns = (np.arange(int(width * wider)) / wider).astype(int)[::side]
    rows = (np.arange(int(height * taller)) + 0.5) / taller - 0.5
    moved = example.warped(rows[:, None].repeat(len(columns), 1), columns, example.surfaces[:, columns] * taller)
    return replace(moved, offsets=moved.offsets * np.array([[side], [rng.choice((-1, 1))]], np.float32))


def as_another_maker(example: Example, rng: Random) -> Example:
    """Makers differ in how dark they show the dark layers, and in noise and sharpness. Vessels cast shadows."""
    image = example.image
    image = np.copysign(np.abs(image) ** np.float32(np.exp(rng.uniform(-0.3, 0.5))), image)
    if rng.random() < 0.5:
        image = cv2.GaussianBlur(image, (3, 3), rng.uniform(0.3, 0.9))
    columns = np.arange(image.shape[1])
    shadows = np.exp(-(((columns - rng.choice(columns, (3, 1))) / rng.uniform(1, 8, (3, 1))) ** 2))
    light = 1 - (shadows * rng.uniform(0, 0.6, (3, 1))).max(0) * (example.regions >= 2)
    noise = rng.standard_normal(image.shape, np.float32) * rng.uniform(0, 0.1)
    image = image * light * rng.uniform(0.85, 1.2) + rng.uniform(-0.08, 0.06) + noise
    return replace(example, image=image.astype(np.float32))


def with_subretinal_fluid(example: Example, grid: Grid, rng: Random) -> Example:
    """The retina is lifted from its pigment epithelium, with its dark outer layer still above the gap."""
    lift = _dome(example, rng.uniform(250, 1600) / grid.across_um, rng) * rng.uniform(25, 200) / grid.depth_um
    floor = example.surfaces[1] - rng.uniform(*_EPITHELIUM_UM) / grid.depth_um
    example, gap = _swollen(example, floor - 0.5, floor, lift)
    return _filled(example, gap & (lift > 1.5), SUBRETINAL, rng.uniform(0, 0.15), rng)


def with_cysts(example: Example, grid: Grid, rng: Random) -> Example:
    """The middle layers swell, and hold rounded pockets with walls between them."""
    size = rng.random() ** 2
    dome = _dome(example, (200 + 1200 * size + rng.uniform(0, 400)) / grid.across_um, rng)
    top, bottom = example.surfaces
    upper = rng.uniform(0.25, 0.5)
    layers = top + (bottom - top) * np.array([[upper], [rng.uniform(upper + 0.15, 0.8)]])
    example, swelling = _swollen(example, layers[0], layers[1], dome * 300 * size / grid.depth_um)
    pockets = np.zeros(swelling.shape, np.uint8)
    heights, middles = swelling.sum(0), swelling.argmax(0) + swelling.sum(0) / 2
    for column in rng.choice(len(dome), rng.integers(2, 12), p=(dome + 1e-9) / (dome + 1e-9).sum()):
        tall = max(1.5, heights[column] / 2 * rng.uniform(0.3, 1))
        wide = max(1, tall * grid.depth_um / grid.across_um * rng.uniform(0.5, 2.2))
        row = middles[column] + rng.uniform(-1, 1) * (heights[column] / 2 - tall)
        for grown, value in ((int(rng.integers(2)), 0), (0, 1)):
            box = (float(column), float(row)), (2 * (wide + grown), 2 * (tall + grown)), rng.uniform(-15, 15)
            cv2.ellipse(pockets, box, (value,), -1)
    tissue = np.median(example.image[swelling]) if swelling.any() else 0
    return _filled(example, (pockets > 0) & swelling, CYST, tissue * rng.uniform(0, _FLUID_BRIGHTNESS), rng)


def _dome(example: Example, half_width: float, rng: Random) -> np.ndarray:
    """(W,): from 0 to 1, and 0 where there is no retina."""
    columns = np.arange(example.image.shape[1])
    away = (columns - rng.uniform(0.15, 0.85) * len(columns)) / half_width
    return np.asarray((1 - away**2).clip(0) ** rng.uniform(1, 2) * (example.surfaces[1] > example.surfaces[0]))


def _swollen(example: Example, upper: np.ndarray, lower: np.ndarray, by: np.ndarray) -> tuple[Example, np.ndarray]:
    """The band between two rows grows upwards. Also gives where it then is."""
    room = max(0, int(example.surfaces[0].min() - (example.surfaces[0] - by).min()))
    rows = np.arange(-room, len(example.image))[:, None]
    along = (lower - rows - 0.5) / np.maximum(lower - upper + by, 1e-3)
    surfaces = example.surfaces + room - by * np.array([[1], [0]])
    moved = example.warped(rows + by * along.clip(0, 1), np.arange(len(by)), surfaces)
    return moved, (along > 0) & (along < 1) & (moved.regions >= 0)


def _filled(example: Example, fluid: np.ndarray, kind: int, brightness: float, rng: Random) -> Example:
    """With noise as strong as the B-scan's own."""
    strength = np.abs(np.diff(example.image)[example.regions[:, 1:] >= 0]).mean() * rng.uniform(0.3, 0.9)
    filling = brightness + strength * rng.standard_normal(fluid.shape, np.float32)
    cover = cv2.GaussianBlur(fluid.astype(np.float32), (3, 5), 0.5, sigmaY=rng.uniform(0.5, 1.2))
    image = (example.image + cover * (filling - example.image)).astype(np.float32)
    return replace(
        example,
        image=image,
        regions=np.where(fluid, np.int8(-1), example.regions),
        truth=example.truth * ~fluid,
        drawn=np.where(fluid, np.uint8(kind), example.drawn),
    )
