"""Random changes to a crop that leave its grade alone: the paper's list, at the sizes of Huang et al. (2021)."""

import cv2
import numpy as np

SCALE = (0.87, 1.15)


def augment(crop: np.ndarray, rng: np.random.Generator, shift: float, jitter: float) -> np.ndarray:
    """Flip, turn, zoom and shift an (S, S, 4) crop, then change its brightness and contrast."""
    size = len(crop)
    centre = np.full(2, (size - 1) / 2)
    # One mirror and any turn make up both of the paper's flips.
    linear = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), rng.uniform(*SCALE))[:, :2] * (rng.choice((-1, 1)), 1)
    offset = centre - linear @ centre + rng.uniform(-shift, shift, 2) * size
    moved = cv2.warpAffine(crop, np.column_stack([linear, offset]), (size, size), flags=cv2.INTER_LINEAR)

    brightness, contrast = rng.uniform(1 - jitter, 1 + jitter, 2)
    levels = np.arange(256.0)
    mean = np.mean(cv2.mean(crop[::8, ::8])[:3])
    colour = np.clip(brightness * (mean + contrast * (levels - mean)), 0, 255)
    return cv2.LUT(moved, np.dstack([colour, colour, colour, levels]).round().astype(np.uint8))
