"""A volume as the network sees it: on one grid, on one scale of brightness, with its retina found."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from retiscreen.oct.clinical_reports import LAYERS, ZONES
from retiscreen.oct.settings import Grid
from retiscreen.oct.surfaces import find_surfaces
from retiscreen.oct.volumes import Volume
from retiscreen.parallel import batched

MARGIN = 35
"""Pixels from the larger patch's centre to its edge."""
_MIN_CONTRAST = 2.0  # of the retina over the vitreous, in units of the vitreous's noise
_DIMMEST_COLUMN = 0.15
_AT_ONCE = 16  # B-scans


class Band(NamedTuple):
    """Some rows of a B-scan, with all that the network needs to score them."""

    image: np.ndarray
    """(1, h + 70, w + 70)"""
    location: np.ndarray
    """(4, h, w): across and between B-scans from the fovea, depth within the retina, and distance to the fovea."""
    regions: np.ndarray
    """(h, w): an index into `REGIONS`, or -1 outside the retina."""


@dataclass(frozen=True)
class BScan:
    image: np.ndarray
    """(H, W): 0 in the vitreous, and about 1 in the brighter layers."""
    surfaces: np.ndarray
    """(2, W): rows of the top and the bottom. They are equal where there is no retina."""
    offsets: np.ndarray
    """(2, W): each column's millimetres from the fovea, across and between B-scans."""

    @property
    def gradable(self) -> bool:
        return bool((self.surfaces[1] > self.surfaces[0]).mean() > 0.5)

    @property
    def rows(self) -> range:
        return range(int(self.surfaces[0].min()), min(len(self.image), int(self.surfaces[1].max()) + 2))

    @property
    def smoothed(self) -> np.ndarray:
        return cv2.blur(self.image.astype(np.float32), (3, 3))

    def usual(self) -> np.ndarray:
        """(H, W): the median brightness of the retina at each pixel's height above the bottom surface.

        It is infinite at heights that most of the retina does not reach.
        """
        top, bottom = self.surfaces.round().astype(int)
        rows = bottom - np.arange((bottom - top).max() + 2)[:, None]
        inside = rows >= top
        flat = np.take_along_axis(self.smoothed, rows.clip(0, len(self.image) - 1), axis=0)
        medians = np.sort(np.where(inside, flat, np.inf))[np.arange(len(rows)), inside.sum(1) // 2]
        medians[inside.mean(1) < 0.6] = np.inf
        return medians[(bottom - np.arange(len(self.image))[:, None]).clip(0, len(rows) - 1)]

    def band(self, rows: range, near_mm: float) -> Band:
        top, bottom = self.surfaces
        depth = (np.array(rows, np.float32)[:, None] + 0.5 - top) / np.maximum(bottom - top, 1e-3)
        distance = np.hypot(*self.offsets)
        regions = len(ZONES) * (LAYERS * depth.clip(0, 1)).astype(int) + (distance > near_mm)
        location = np.stack(np.broadcast_arrays(*self.offsets / 3, depth.clip(0, 1) - 0.5, distance / 3 - 0.5))
        padded = np.pad(self.image, ((MARGIN, MARGIN + len(rows)), (0, 0)))[rows.start : rows.stop + 2 * MARGIN]
        image = np.pad(padded, ((0, 0), (MARGIN, MARGIN)), "edge")
        inside = (depth >= 0) & (depth < 1)
        return Band(
            image[None].astype(np.float32), location.astype(np.float32), np.where(inside, regions, -1).astype(np.int8)
        )


def to_bscans(volume: Volume, grid: Grid) -> list[BScan]:
    stack, (_, depth, across) = volume.stack, volume.spacing
    height, width = stack.pixels.shape[1:]
    size = round(width * across / grid.across_um), round(height * depth / grid.depth_um)
    columns = (np.arange(size[0]) + 0.5) * width / size[0] - 0.5
    bscans = []
    for chosen in batched(range(len(stack.numbers)), _AT_ONCE):
        images = np.stack([_levelled(stack.pixels[at], size) for at in chosen])
        for at, image, surfaces in zip(chosen, images, np.stack(find_surfaces(images, grid), 1), strict=True):
            if stack.surfaces is not None:
                own = np.stack([np.interp(columns, range(width), rows) for rows in stack.surfaces[:, at]])
                sound = (own[0] >= 0) & (own[0] < own[1]) & (own[1] <= height)
                surfaces = np.where(sound, own * size[1] / height, surfaces)
            offsets = np.broadcast_arrays((columns - volume.fovea[1]) * across, volume.positions_um[at])
            bscans.append(_within(image, surfaces.astype(np.float32), np.array(offsets, np.float32) / 1000))
    return bscans


def _levelled(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """On the grid, with a first guess at the scale of brightness."""
    image: np.ndarray = np.nan_to_num(pixels.astype(np.float32))
    # Devices pad a B-scan that they have straightened, and Heidelberg's pad it with white.
    saturated = cv2.morphologyEx(
        (image >= 0.96 * image.max()).view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)
    )
    _, patches = cv2.connectedComponents(saturated)
    at_edge = np.concatenate([patches[[0, -1]].ravel(), patches[:, [0, -1]].ravel()])
    padding = cv2.dilate(np.isin(patches, at_edge[at_edge > 0]).view(np.uint8), np.ones((7, 7), np.uint8)) > 0
    if padding.all():
        return np.zeros(size[::-1], np.float32)
    dark, bright = np.percentile(image[~padding][::7], (35, 93))
    image[padding] = dark
    shrinks = size[0] <= image.shape[1] and size[1] <= image.shape[0]
    image = cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
    return ((image - dark) / max(bright - dark, 1e-6)).astype(np.float32)


def _within(image: np.ndarray, surfaces: np.ndarray, offsets: np.ndarray) -> BScan:
    """With the retina known, its own brightness and the vitreous's set the scale."""
    rows = np.arange(len(image))[:, None]
    retina = image[inside := (rows >= surfaces[0]) & (rows < surfaces[1])]
    vitreous = image[(rows < surfaces[0] - 2) & (rows >= surfaces[0] - 20)]
    low, dark, high = np.percentile(vitreous, (16, 50, 84)) if len(vitreous) else (0, 0, 0)
    bright = np.percentile(retina, 80) if len(retina) else 0
    if bright - dark <= max(_MIN_CONTRAST * (high - low) / 2, 0.3):
        return BScan(np.zeros_like(image, np.float16), np.zeros_like(surfaces), offsets)
    image = ((image - dark) / (bright - dark)).clip(-1, 3)
    # A column of padding is as dark as fluid.
    blank = (image * inside).max(0) < _DIMMEST_COLUMN
    return BScan(image.astype(np.float16), np.where(blank, surfaces[0], surfaces), offsets)
