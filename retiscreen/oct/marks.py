"""From a B-scan's probabilities (findings, H, W) on the grid to what is marked."""

import math

import cv2
import numpy as np
from scipy.special import expit, logit

from retiscreen.oct.settings import Grid
from retiscreen.reporting.sensitivity import lowest_to_find

DEFAULT_THRESHOLD = 0.7
_THRESHOLDS = 0.5, 0.98
_SENSITIVITY = 0.9  # on the wet validation cases
_WINDOW_UM = 60, 24  # across and in depth
_SMOOTHING = 0.8  # pixels
_STEEPNESS, _PRIOR_CASES = 3, 4
_SMALLEST_UM2, _SURE = 4000, 0.7


def one_kind_a_pocket(values: np.ndarray) -> np.ndarray:
    """Smoothed a little. Each connected pocket of fluid goes whole to the finding that has most of it."""
    fluid = cv2.GaussianBlur(values.max(0), (0, 0), _SMOOTHING)
    count, pockets = cv2.connectedComponents((fluid > 0.5).view(np.uint8), connectivity=4)
    votes = np.array([np.bincount(pockets.ravel(), plane.ravel(), count) for plane in values])
    kinds = np.where(pockets > 0, votes.argmax(0)[pockets], values.argmax(0))
    return np.asarray(fluid * (kinds == np.arange(len(values))[:, None, None]))


def sureness(plane: np.ndarray, grid: Grid) -> np.ndarray:
    """The mean probability in a window as large as the smallest cyst that counts. Its peak is a B-scan's score."""
    across, depth = _WINDOW_UM
    return cv2.blur(plane, (max(1, round(across / grid.across_um)), max(1, round(depth / grid.depth_um))))


def above_threshold(plane: np.ndarray, threshold: float, grid: Grid) -> np.ndarray:
    """Nothing is left unless the score reaches the threshold. If it does, fainter pockets are likely real too."""
    sure = sureness(plane, grid)
    if sure.max() < threshold:
        return np.zeros_like(plane)
    count, pockets = cv2.connectedComponents((plane > 0.5).view(np.uint8))
    return _only(plane, pockets, np.isin(range(count), pockets[sure >= min(threshold, _SURE)]))


def without_specks(plane: np.ndarray, grid: Grid) -> np.ndarray:
    """For a model of format 1, which has no threshold: a pocket stays if it is large enough, and somewhere sure."""
    count, pockets, stats, _ = cv2.connectedComponentsWithStats((plane > 0.5).view(np.uint8))
    large = stats[:, cv2.CC_STAT_AREA] * grid.depth_um * grid.across_um >= _SMALLEST_UM2
    return _only(plane, pockets, large & np.isin(range(count), pockets[plane > _SURE]))


def fit_threshold(scores: np.ndarray, wet: np.ndarray) -> float:
    """It parts wet cases from dry. Where they overlap it favours the wet, and marks nine in ten of them if it can."""
    if not wet.any():
        return DEFAULT_THRESHOLD
    sensitive = lowest_to_find(scores[wet], _SENSITIVITY)
    return max(_THRESHOLDS[0], min(_balanced_threshold(scores, wet), math.floor(1e4 * sensitive) / 1e4))


def _balanced_threshold(scores: np.ndarray, wet: np.ndarray) -> float:
    """The score that best parts wet cases from dry, with each class weighing the same.

    An error counts softly, so that one case cannot decide. A few cases move it only a little from the default.
    """
    if wet.all():
        return DEFAULT_THRESHOLD
    logits = logit(scores.clip(1e-4, 1 - 1e-4))
    evidence = min(wet.sum(), (~wet).sum())

    def cost(level: float) -> float:
        marked = expit(_STEEPNESS * (logits - level))
        errors = marked[~wet].mean() + 1 - marked[wet].mean()
        return float(evidence * errors + _PRIOR_CASES * ((level - logit(DEFAULT_THRESHOLD)) / 4) ** 2)

    lowest, highest = logit(_THRESHOLDS)
    return round(float(expit(min(np.linspace(lowest, highest, 200), key=cost))), 4)


def _only(plane: np.ndarray, pockets: np.ndarray, kept: np.ndarray) -> np.ndarray:
    return np.where(kept.take(pockets.astype(int)) | (pockets == 0), plane, 0)
