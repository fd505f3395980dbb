"""What spoils a B-scan, drawn onto a good one. Each takes its 8-bit pixels, the row of its top surface in each column,
and a pixel's height in microns."""

import cv2
import numpy as np

Random = np.random.Generator


def noisy_vitreous(pixels: np.ndarray, top: np.ndarray, depth_um: float, rng: Random) -> np.ndarray:
    above = np.arange(len(pixels))[:, None] < top
    return _as_pixels(pixels + above * rng.normal(0.15, 0.5, pixels.shape) * _brightness(pixels, top, depth_um))


def membrane(pixels: np.ndarray, top: np.ndarray, depth_um: float, rng: Random) -> np.ndarray:
    """As bright as the retina and 30 microns thick. It leaves the retina part of the way across."""
    lift_um = rng.uniform(100, 300) * (np.linspace(-1, 4, len(top))[:: rng.choice((-1, 1))]).clip(0, 1)
    away_um = (np.arange(len(pixels))[:, None] - top) * depth_um + lift_um
    return _as_pixels(pixels + np.exp(-((away_um / 18) ** 2)) * (lift_um > 15) * _brightness(pixels, top, depth_um))


def floaters(pixels: np.ndarray, top: np.ndarray, depth_um: float, rng: Random) -> np.ndarray:
    """Three clumps, each of which halves the signal below it."""
    rows, columns = np.arange(len(pixels))[:, None], np.arange(len(top))
    spoiled = pixels.astype(float)
    for column in rng.integers(len(top), size=3):
        across = np.exp(-(((columns - column) / (0.025 * len(top))) ** 2))
        away_um = (rows - top[column]) * depth_um + rng.uniform(150, 350)
        background = np.percentile(pixels, 30)
        spoiled = background + (spoiled - background) * (1 - 0.5 * across * (away_um > 0))
        spoiled += across * np.exp(-((away_um / 45) ** 2)) * _brightness(pixels, top, depth_um)
    return _as_pixels(spoiled)


def dim(pixels: np.ndarray, top: np.ndarray, depth_um: float, rng: Random) -> np.ndarray:
    """A third of the signal, in the same noise."""
    noise = rng.normal(0, 0.12 * _brightness(pixels, top, depth_um), pixels.shape)
    return _as_pixels(20 + pixels / 3 + noise)


def beside(pixels: np.ndarray, localiser: np.ndarray) -> np.ndarray:
    return np.hstack([cv2.resize(localiser, (len(pixels), len(pixels))), pixels])


ARTEFACTS = {"a noisy vitreous": noisy_vitreous, "a membrane": membrane, "floaters": floaters, "a dim scan": dim}


def _brightness(pixels: np.ndarray, top: np.ndarray, depth_um: float) -> float:
    """Of the inner retina over the background."""
    below_um = (np.arange(len(pixels))[:, None] - top) * depth_um
    return float(pixels[(below_um > 0) & (below_um < 100)].mean() - np.percentile(pixels, 30))


def _as_pixels(values: np.ndarray) -> np.ndarray:
    return values.clip(0, 255).astype(np.uint8)
