"""Whether what lies between two surfaces is a retina, the right way up. Images are on the scale of `for_surfaces`."""

import cv2
import numpy as np
from scipy.ndimage import median_filter

from retiscreen.oct.settings import Grid

NO_RETINA, PART_RETINA = "no retina found", "no retina found across part of the picture"
LIGHT_BACKGROUND, UPSIDE_DOWN = "a light background, as of a photograph or a black-on-white scan,", "upside down"
THICKNESS, UNLIKE_NEIGHBOURS = "a thickness that no retina has at this spacing", "surfaces unlike the neighbours'"
NO_EPITHELIUM = "no pigment epithelium to be seen"

_LEAST_COLUMNS = 0.8  # a localiser takes at least a quarter of the picture that it is joined to
_THICKNESS_UM = 130, 900
_LIGHTEST_BACKGROUND, _MOST_PADDING = 0.72, 0.4
_FAINTEST_TOP, _FAINTEST_BOTTOM, _LEAST_CONTRAST, _BRIGHTEST_BACKGROUND = 0.25, 0.25, 0.35, 0.3
_FAINTEST_EPITHELIUM, _MOST_NOISE = 0.26, 0.5


def retina_columns(image: np.ndarray, surfaces: np.ndarray, grid: Grid) -> np.ndarray:
    """(W,): where the top is an edge within the frame, and the retina is brighter than all above and far below it.

    That leaves out padding, deep shadows, a retina that runs out of the frame, and any picture beside the B-scan.
    """
    top, bottom = surfaces
    smooth = cv2.blur(image, (_odd(140 / grid.across_um), _odd(24 / grid.depth_um)))
    rows = np.arange(len(image))[:, None]
    brightest = np.where((rows >= top) & (rows < bottom), smooth, 0).max(0)
    above = _mean_near(smooth, top, -120, -16, grid)
    sound = (
        (_mean_near(smooth, top, 8, 48, grid) - above > _FAINTEST_TOP)
        & (brightest - np.maximum(above, _mean_near(smooth, bottom, 400, 700, grid)) > _LEAST_CONTRAST)
        & (np.percentile(smooth, 10, axis=0) < _BRIGHTEST_BACKGROUND)
        & (top * grid.depth_um > 12)
    )
    return np.asarray(median_filter(sound, _odd(300 / grid.across_um)) & (brightest > _LEAST_CONTRAST))


def fault_of(given: np.ndarray, image: np.ndarray, surfaces: np.ndarray, columns: np.ndarray, grid: Grid) -> str:
    """Why a B-scan cannot be measured, or else empty. `given` is as `on_grid` gives it."""
    padding = np.isnan(given)
    if padding.all():
        return NO_RETINA
    darkest, background, brightest = np.percentile(cv2.blur(np.nan_to_num(given), (5, 5))[~padding], (2, 50, 98))
    if padding.mean() > _MOST_PADDING or background - darkest > _LIGHTEST_BACKGROUND * (brightest - darkest):
        return LIGHT_BACKGROUND
    top, bottom = surfaces
    rows = np.arange(len(image))[:, None]
    inside = (rows >= top) & (rows < bottom)
    if not inside[:, 1:].any() or np.median(np.abs(np.diff(image))[inside[:, 1:]]) > _MOST_NOISE:
        return NO_RETINA
    if _is_upside_down(image, grid):
        return UPSIDE_DOWN
    bottom_edge = _mean_near(image, bottom, -40, 0, grid) - _mean_near(image, bottom, 16, 120, grid)
    if columns.mean() < 0.3 or np.median(bottom_edge[columns]) < _FAINTEST_BOTTOM:
        return NO_RETINA
    if columns.mean() < _LEAST_COLUMNS:
        return PART_RETINA
    band = _mean_near(image, bottom, -40, 0, grid)
    stands_out = np.median((band - _mean_near(image, bottom, -140, -80, grid))[columns])
    if stands_out < _FAINTEST_EPITHELIUM * np.percentile(image[inside], 80) or _goes_on_below(
        image, bottom, band, grid
    ):
        return NO_EPITHELIUM
    thinnest, thickest = _THICKNESS_UM
    return "" if thinnest <= np.median((bottom - top)[columns]) * grid.depth_um <= thickest else THICKNESS


def faults_in_words(faults: list[str], numbers: np.ndarray) -> str:
    return "; ".join(
        f"{fault} in B-scans {' '.join(map(str, numbers[np.array(faults) == fault]))}"
        for fault in dict.fromkeys(filter(None, faults))
    )


def _is_upside_down(image: np.ndarray, grid: Grid) -> bool:
    """The signal starts at once at the top of the retina, and fades slowly through the choroid."""
    faint = cv2.GaussianBlur(image, (0, 0), 60 / grid.across_um, sigmaY=8 / grid.depth_um).clip(0, 0.4)
    span = _odd(24 / grid.depth_um)
    change = faint[span:] - faint[:-span]
    return bool(np.median(change.max(0) + change.min(0)) < -0.03)


def _goes_on_below(image: np.ndarray, bottom: np.ndarray, band: np.ndarray, grid: Grid) -> bool:
    """Whether most columns have, well under their bottom, a band that is nearly as bright. Then it is no bottom."""
    smooth = cv2.blur(image, (_odd(200 / grid.across_um), _odd(40 / grid.depth_um)))
    under = np.where((np.arange(len(image))[:, None] - bottom) * grid.depth_um > 300, smooth, 0).max(0)
    return bool((under > 0.8 * band).mean() > 0.4)


def _mean_near(image: np.ndarray, surface: np.ndarray, from_um: float, to_um: float, grid: Grid) -> np.ndarray:
    """(W,): over a band at that depth below the surface. It is 0 where the band is out of the frame."""
    depth = (np.arange(len(image))[:, None] - surface) * grid.depth_um
    band = (depth >= from_um) & (depth < to_um)
    return np.asarray((image * band).sum(0) / np.maximum(band.sum(0), 1))


def _odd(pixels: float) -> int:
    return int(pixels) | 1
