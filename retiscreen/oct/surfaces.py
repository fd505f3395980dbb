"""The top and the bottom of the retina, each as the best path across a B-scan.

Images are (N, H, W) on the grid, 0 in the vitreous and about 1 in the brighter layers. Surfaces are (N, 2, W), in rows.
"""

import numpy as np
from scipy.ndimage import gaussian_filter, gaussian_filter1d, grey_opening, maximum_filter1d, uniform_filter1d

from retiscreen.oct.settings import Grid

_THINNEST_UM, _THICKEST_UM, _DEEPEST_FLUID_UM = 110, 1300, 600
_STEEPEST = 1.6  # microns down for each micron across
_MEMBRANE_UM = 72  # anything thinner in the vitreous is not retina
_NEIGHBOUR_UM, _MOST_NEIGHBOURS = 300, 3  # on each side
_SLACK_UM, _PULL = 40, 0.5


def find_surfaces(image: np.ndarray, grid: Grid, thickness: np.ndarray | None = None) -> np.ndarray:
    """With a `thickness` (N, W) in rows, paths that give about that are preferred where the image leaves room."""
    rows = np.arange(image.shape[1], dtype=np.float32)[:, None]
    reach = _rows(_STEEPEST * grid.across_um, grid)
    smooth = gaussian_filter(image, (0, 6 / grid.depth_um, 30 / grid.across_um))
    top_score, bottom_score = _top_score(smooth, grid), _bottom_score(smooth, grid)

    def pull(towards: np.ndarray) -> np.ndarray:
        return _PULL * np.nan_to_num(np.abs(rows - towards[:, None]) * grid.depth_um / _SLACK_UM - 1).clip(0, 1)

    def bottom_under(top: np.ndarray, score: np.ndarray) -> np.ndarray:
        depth_um = (rows - top[:, None]) * grid.depth_um
        return _best_path(np.where((depth_um < _THINNEST_UM) | (depth_um > _THICKEST_UM), -3, score), reach, bend=0.5)

    top = _best_path(top_score, reach, bend=0.05)
    bottom = bottom_under(top, bottom_score)
    if thickness is not None:
        top = _best_path(top_score - pull(bottom - thickness), reach, bend=0.05)
        bottom = bottom_under(top, bottom_score - pull(top + thickness))
    return np.stack(
        [gaussian_filter1d(top, 20 / grid.across_um, axis=1), gaussian_filter1d(bottom, 80 / grid.across_um, axis=1)], 1
    )


def neighbours_thickness(thickness: np.ndarray, positions_um: np.ndarray) -> np.ndarray:
    """(N, W): the median over each B-scan and those near it, as many on each side. NaN stands for unknown.

    An eye's movement between B-scans shifts both surfaces, and leaves the thickness.
    """
    expected = np.full_like(thickness, np.nan)
    known = np.flatnonzero(~np.isnan(thickness).all(1))
    for at, position in enumerate(positions_um):
        near = known[np.abs(positions_um[known] - position) <= _NEIGHBOUR_UM]
        before, after = near[near < at][::-1], near[near > at]
        count = min(len(before), len(after), _MOST_NEIGHBOURS)
        if count:
            group = np.ma.masked_invalid(thickness[[*before[:count], at, *after[:count]]])
            expected[at] = np.ma.median(group, axis=0).filled(np.nan)
    return expected


def retina_middle(image: np.ndarray, grid: Grid) -> np.ndarray:
    """(N, W): rows of the brightest thick band, which does not depend on how bright the vitreous is."""
    band = uniform_filter1d(image, _rows(200, grid), axis=1, mode="constant")
    return _best_path(band, _rows(grid.across_um, grid), bend=0.3)


def _top_score(smooth: np.ndarray, grid: Grid) -> np.ndarray:
    """The top is where solid tissue first begins. Capping the brightness keeps brighter edges below from winning."""
    tissue = smooth.clip(0, 0.6)
    solid = grey_opening(tissue, (1, _rows(_MEMBRANE_UM, grid), 1))
    above = np.cumsum((solid - 0.15).clip(0), axis=1) * grid.depth_um
    return 0.3 * _rise(tissue, _rows(30, grid)) + 0.7 * _rise(solid, _rows(30, grid)) - above / 150


def _bottom_score(smooth: np.ndarray, grid: Grid) -> np.ndarray:
    """The bottom is the lower edge of the pigment epithelium: a bright band under which nothing grows bright again.

    Over subretinal fluid the lifted photoreceptors are as bright, but the epithelium follows them.
    """
    smooth = gaussian_filter1d(smooth, 50 / grid.across_um, axis=2).clip(0, 3)
    band = np.roll(uniform_filter1d(smooth, _rows(24, grid), axis=1), _rows(16, grid), axis=1)
    rebound = _most_below(_most_below(smooth, _rows(80, grid)) - smooth, _rows(_DEEPEST_FLUID_UM, grid))
    return 0.7 * band - _rise(smooth, _rows(32, grid)) - 1.5 * rebound


def _most_below(values: np.ndarray, span: int) -> np.ndarray:
    return maximum_filter1d(values, span, axis=1, origin=-(span // 2), mode="nearest")


def _rows(microns: float, grid: Grid) -> int:
    return max(1, round(microns / grid.depth_um))


def _rise(values: np.ndarray, span: int) -> np.ndarray:
    """The mean just below each row's upper edge, minus the mean just above it."""
    below = uniform_filter1d(values, span, axis=1, origin=-(span // 2), mode="nearest")
    return below - np.concatenate([np.repeat(below[:, :1], span, axis=1), below[:, :-span]], axis=1)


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
