"""B-scans of any maker brought to one scale: 0 in the vitreous, and about 1 in the brighter layers."""

import cv2
import numpy as np

from retiscreen.oct.settings import Grid
from retiscreen.oct.surfaces import retina_middle

_ABOVE_MIDDLE_UM = 200
_BRIGHTEST_VITREOUS = 0.7


def on_grid(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """From the frame's darker third to its brightest part. Padding is NaN."""
    image: np.ndarray = np.nan_to_num(pixels.astype(np.float32))
    # Devices pad a B-scan that they have straightened, and Heidelberg's pad it with white.
    saturated = cv2.morphologyEx(
        (image >= 0.96 * image.max()).view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)
    )
    _, patches = cv2.connectedComponents(saturated)
    at_edge = np.concatenate([patches[[0, -1]].ravel(), patches[:, [0, -1]].ravel()])
    padding = cv2.dilate(np.isin(patches, at_edge[at_edge > 0]).view(np.uint8), np.ones((7, 7), np.uint8)) > 0
    if padding.all():
        return np.full(size[::-1], np.nan, np.float32)
    dark, bright = np.percentile(image[~padding][::7], (35, 93))
    image[padding] = np.nan
    shrinks = size[0] <= image.shape[1] and size[1] <= image.shape[0]
    image = cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
    return ((image - dark) / max(bright - dark, 1e-6)).astype(np.float32)


def for_surfaces(images: np.ndarray, grid: Grid) -> np.ndarray:
    """(N, H, W) from `on_grid`, without lone bright pixels, and levelled by what lies above the retina.

    A vitreous may be much brighter than the rest of the background, through noise or haze.
    """
    calm = np.stack([cv2.medianBlur(np.nan_to_num(image), 3) for image in images])
    rows = np.arange(images.shape[1])[:, None]
    for image, given, middle in zip(calm, images, retina_middle(calm, grid), strict=True):
        smooth = cv2.blur(image, (5, 3))
        above = smooth[(rows < middle - _ABOVE_MIDDLE_UM / grid.depth_um) & ~np.isnan(given)]
        bright = max(np.percentile(smooth[np.abs(rows - middle) <= _ABOVE_MIDDLE_UM / grid.depth_um], 75), 1e-3)
        dark = min(np.percentile(above, 40), _BRIGHTEST_VITREOUS * bright) if len(above) else 0
        image[:] = np.where(np.isnan(given), 0, (image - dark) / (bright - dark))
    return calm


def by_retina(image: np.ndarray, surfaces: np.ndarray) -> np.ndarray:
    """With the retina known, its own brightness and that of the vitreous just above it set the scale."""
    rows = np.arange(len(image))[:, None]
    image = np.nan_to_num(image)
    retina = image[(rows >= surfaces[0]) & (rows < surfaces[1])]
    vitreous = image[(rows < surfaces[0] - 2) & (rows >= surfaces[0] - 20)]
    dark = np.median(vitreous) if len(vitreous) else 0
    return ((image - dark) / max(np.percentile(retina, 80) - dark, 1e-3)).clip(-1, 3)
