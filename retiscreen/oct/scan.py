"""A volume as the network sees it: on one grid, on one scale of brightness, with its retina found."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d

from retiscreen.oct.brightness import by_retina, for_surfaces, on_grid
from retiscreen.oct.clinical_reports import LAYERS, ZONES
from retiscreen.oct.plausibility import UNLIKE_NEIGHBOURS, fault_of, retina_columns
from retiscreen.oct.settings import Grid
from retiscreen.oct.surfaces import find_surfaces, neighbours_thickness
from retiscreen.oct.volumes import Volume
from retiscreen.parallel import batched

_ROWS_ABOVE, _ROWS_BELOW, _STRAIGHTENED_OVER = 4, 6, 15  # of a flattened B-scan; the last is in columns
# A B-scan whose thickness differs so much from its neighbours', over such a share of its width, is done again with
# their help. Then the second pair decides whether it is measured.
_DOUBTED_UM, _DOUBTED_SHARE = 60, 0.05
_REFUSED_UM, _REFUSED_SHARE = 150, 0.25
_AT_ONCE = 16  # B-scans


class Band(NamedTuple):
    """Some rows of a B-scan, with all that the network needs to score them."""

    image: np.ndarray
    """(1, h + 2 margin, w + 2 margin)"""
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
    fault: str = ""
    """Why it cannot be measured."""

    @property
    def gradable(self) -> bool:
        return not self.fault

    @property
    def thickness(self) -> np.ndarray:
        """(W,): in rows, and NaN where there is no retina."""
        top, bottom = self.surfaces
        return np.where(bottom > top, bottom - top, np.nan)

    def refused(self, fault: str) -> "BScan":
        return BScan(np.zeros_like(self.image, np.float16), np.zeros_like(self.surfaces), self.offsets, fault)

    @property
    def rows(self) -> range:
        return range(int(self.surfaces[0].min()), min(len(self.image), int(self.surfaces[1].max()) + 2))

    @property
    def smoothed(self) -> np.ndarray:
        return cv2.blur(self.image.astype(np.float32), (3, 3))

    def flattened(self) -> tuple["BScan", np.ndarray]:
        """The retina alone, with each column shifted so that its bottom is about level. Also each pixel's old row."""
        columns, has_retina = np.arange(self.image.shape[1]), self.surfaces[1] > self.surfaces[0]
        top, bottom = (np.interp(columns, columns[has_retina], rows[has_retina]) for rows in self.surfaces)
        level = gaussian_filter1d(bottom, _STRAIGHTENED_OVER, mode="nearest").round().astype(int)
        first = level + int((top - level).min()) - _ROWS_ABOVE
        rows = first + np.arange(int((bottom - first).max()) + _ROWS_BELOW)[:, None]
        image = np.take_along_axis(self.image, rows.clip(0, len(self.image) - 1), 0).astype(np.float32)
        surfaces = np.stack([top, np.where(has_retina, bottom, top)]) - first
        flat = BScan(image * (rows >= top - 2), surfaces.astype(np.float32), self.offsets)
        return flat, rows.clip(0, len(self.image) - 1)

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

    def band(self, rows: range, near_mm: float, margin: int = 0) -> Band:
        top, bottom = self.surfaces
        depth = (np.array(rows, np.float32)[:, None] + 0.5 - top) / np.maximum(bottom - top, 1e-3)
        distance = np.hypot(*self.offsets)
        regions = len(ZONES) * (LAYERS * depth.clip(0, 1)).astype(int) + (distance > near_mm)
        location = np.stack(np.broadcast_arrays(*self.offsets / 3, depth.clip(0, 1) - 0.5, distance / 3 - 0.5))
        padded = np.pad(self.image, ((margin, margin + len(rows)), (0, 0)))[rows.start : rows.stop + 2 * margin]
        image = np.pad(padded, ((0, 0), (margin, margin)), "edge")
        inside = (depth >= 0) & (depth < 1)
        return Band(
            image[None].astype(np.float32), location.astype(np.float32), np.where(inside, regions, -1).astype(np.int8)
        )


def to_bscans(volume: Volume, grid: Grid) -> list[BScan]:
    stack, (_, depth, across) = volume.stack, volume.spacing
    height, width = stack.pixels.shape[1:]
    size = round(width * across / grid.across_um), round(height * depth / grid.depth_um)
    columns = (np.arange(size[0]) + 0.5) * width / size[0] - 0.5

    def find(chosen: Sequence[int], thickness: np.ndarray | None = None) -> Iterator[BScan]:
        for some in map(list, batched(chosen, _AT_ONCE)):
            given = np.stack([on_grid(stack.pixels[at], size) for at in some])
            images = for_surfaces(given, grid)
            found = find_surfaces(images, grid, None if thickness is None else thickness[some])
            for at, own, image, surfaces in zip(some, given, images, found, strict=True):
                if stack.surfaces is not None:
                    stated = np.stack([np.interp(columns, range(width), rows) for rows in stack.surfaces[:, at]])
                    sound = (stated[0] >= 0) & (stated[0] + 1 < stated[1]) & (stated[1] <= height)
                    surfaces = np.where(sound, stated * size[1] / height, surfaces)
                offsets = np.broadcast_arrays((columns - volume.fovea[1]) * across, volume.positions_um[at])
                yield _checked(own, image, surfaces.astype(np.float32), np.array(offsets, np.float32) / 1000, grid)

    bscans = list(find(range(len(stack.numbers))))
    if not volume.is_raster:
        return bscans
    expected = neighbours_thickness(np.stack([bscan.thickness for bscan in bscans]), volume.positions_um)

    def share_unlike(at: int, microns: float) -> float:
        return float((np.abs(bscans[at].thickness - expected[at]) * grid.depth_um > microns).mean())

    doubted = [at for at, bscan in enumerate(bscans) if bscan.fault or share_unlike(at, _DOUBTED_UM) > _DOUBTED_SHARE]
    doubted = [at for at in doubted if not np.isnan(expected[at]).all()]
    for at, bscan in zip(doubted, find(doubted, expected), strict=True):
        bscans[at] = bscan
        if share_unlike(at, _REFUSED_UM) > _REFUSED_SHARE:
            bscans[at] = bscan.refused(UNLIKE_NEIGHBOURS)
    return bscans


def _checked(given: np.ndarray, image: np.ndarray, surfaces: np.ndarray, offsets: np.ndarray, grid: Grid) -> BScan:
    columns = retina_columns(image, surfaces, grid)
    if fault := fault_of(given, image, surfaces, columns, grid):
        return BScan(given, surfaces, offsets).refused(fault)
    return BScan(by_retina(given, surfaces).astype(np.float16), np.where(columns, surfaces, surfaces[0]), offsets)
