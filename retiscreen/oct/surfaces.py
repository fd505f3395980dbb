"""The top and the bottom of the retina, each as the best path across a B-scan. Images are (N, H, W) on the grid."""

import numpy as np
from scipy.ndimage import gaussian_filter, gaussian_filter1d, uniform_filter1d

from retiscreen.oct.settings import Grid

_THINNEST_UM, _STEEPEST = 110, 1.6  # the second is microns down for each micron across


def find_surfaces(image: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Rows (N, W). The image is 0 in the vitreous and about 1 in the brighter layers."""

    def rows(microns: float) -> int:
        return max(1, round(microns / grid.depth_um))

    def rise(values: np.ndarray, microns: float) -> np.ndarray:
        """The mean just below each row's upper edge, minus the mean just above it."""
        span = rows(microns)
        below = uniform_filter1d(values, span, axis=1, origin=-(span // 2), mode="nearest")
        return below - np.concatenate([np.repeat(below[:, :1], span, axis=1), below[:, :-span]], axis=1)

    smooth = gaussian_filter(image, (0, 6 / grid.depth_um, 30 / grid.across_um))
    reach = rows(_STEEPEST * grid.across_um)
    # The top is where tissue first begins. Capping the brightness keeps the brighter edges lower down from winning.
    tissue = smooth.clip(0, 0.6)
    above = np.cumsum((tissue - 0.2).clip(0), axis=1) * grid.depth_um
    top = _best_path(rise(tissue, 30) - above / 120, reach, bend=0.03)
    # The bottom is the lower edge of the pigment epithelium: the deepest bright band.
    smooth = smooth.clip(0, 1.2)
    band = np.roll(uniform_filter1d(smooth, rows(40), axis=1), rows(20), axis=1)
    later = np.cumsum((smooth - 0.6).clip(0)[:, ::-1], axis=1)[:, ::-1] * grid.depth_um
    score = band - rise(smooth, 50) - later / 80
    score[np.arange(image.shape[1])[:, None] < top[:, None] + rows(_THINNEST_UM)] = -3
    bottom = _best_path(score, reach, bend=0.8)
    return gaussian_filter1d(top, 20 / grid.across_um, axis=1), gaussian_filter1d(bottom, 80 / grid.across_um, axis=1)


def _best_path(score: np.ndarray, reach: int, bend: float) -> np.ndarray:
    """Viterbi's, from left to right. A step of `d` rows costs `bend` times d to the power 1.5."""
    count, height, width = score.shape
    steps = np.arange(-reach, reach + 1)
    cost = (bend * np.abs(steps) ** 1.5).astype(np.float32)[:, None, None]
    totals = np.full((width, count, height + 2 * reach), -np.inf, np.float32)
    totals[:, :, reach:-reach] = score.transpose(2, 0, 1)
    for column in range(1, width):
        choices = np.lib.stride_tricks.sliding_window_view(totals[column - 1], height, axis=1).transpose(1, 0, 2)
        totals[column, :, reach:-reach] += (choices - cost).max(0)
    path = np.empty((count, width), int)
    path[:, -1] = totals[-1].argmax(1)
    for column in range(width - 2, -1, -1):
        choices = np.take_along_axis(totals[column], path[:, column + 1, None] + steps, axis=1)
        path[:, column] = path[:, column + 1] + steps[(choices - cost[:, 0, 0]).argmax(1)]
    return (path - reach).astype(np.float32)
