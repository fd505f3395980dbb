"""Finding the camera's circular field of view."""

from dataclasses import dataclass

import cv2
import numpy as np

from retiscreen.fundus.rim import fit_rim

_ANALYSIS_SIDE = 256
_THRESHOLDS = (0.03, 0.12, 0.3)  # of the way from the surround to the retina's brightness


@dataclass(frozen=True)
class FieldOfView:
    """A circle (an ellipse, if stretched) and the box that shows it. Pixel `i` spans `i` to `i + 1`."""

    x: float
    y: float
    radius_x: float
    radius_y: float
    left: float
    top: float
    right: float
    bottom: float
    has_rim: bool
    """False when no circular edge was seen, and the circle merely encloses the picture."""

    @property
    def diameter(self) -> float:
        return 2 * min(self.radius_x, self.radius_y)


def find_field_of_view(pixels: np.ndarray) -> FieldOfView:
    """Locate the field in (H, W, 3) pixels."""
    step = max(1, min(pixels.shape[:2]) // _ANALYSIS_SIDE)
    rows, columns = pixels.shape[0] // step, pixels.shape[1] // step
    light = _light(cv2.resize(pixels[: rows * step, : columns * step], (columns, rows), interpolation=cv2.INTER_LINEAR))
    outlines = _outlines(light)
    rim = fit_rim(light, outlines)
    left, top, right, bottom = _box(outlines) if outlines else (0, 0, columns, rows)
    enclosing = [(left + right) / 2, (top + bottom) / 2, *[float(np.hypot(right - left, bottom - top)) / 2] * 2]
    x, y, radius_x, radius_y = (step * value for value in (enclosing if rim is None else rim.tolist()))
    return FieldOfView(x, y, radius_x, radius_y, left * step, top * step, right * step, bottom * step, rim is not None)


def _corners(values: np.ndarray) -> list[float]:
    k = max(2, min(values.shape) // 64)
    return sorted(cv2.mean(part)[0] for part in (values[:k, :k], values[:k, -k:], values[-k:, :k], values[-k:, -k:]))


def _light(pixels: np.ndarray) -> np.ndarray:
    """The brightest channel, with a white surround turned black."""
    red, green, blue = cv2.split(pixels)
    light, darkest = cv2.max(cv2.max(red, green), blue), cv2.min(cv2.min(red, green), blue)
    if _corners(darkest)[1] > 235:
        light[darkest > 235] = 0
    return cv2.medianBlur(light, 3)


def _outlines(light: np.ndarray) -> list[np.ndarray]:
    """Points (N, 2) around the largest lit region, at each threshold from low to high.

    Glare lights the surround and shadow darkens the retina, so no one threshold serves every photograph.
    """
    surround, inside = _corners(light)[1], float(np.percentile(light[::4, ::4], 90))
    if surround > 0.6 * inside:  # the picture fills the frame
        surround = 0
    outlines = []
    for share in _THRESHOLDS:
        lit = (light > surround + max(2, share * (inside - surround))).view(np.uint8)
        opened = cv2.morphologyEx(lit, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
        contours, _ = cv2.findContours(opened, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
        largest = max(contours, key=cv2.contourArea, default=None)
        if largest is not None and cv2.contourArea(largest) > 0.02 * lit.size:
            outlines.append(largest[:, 0])
    return outlines


def _box(outlines: list[np.ndarray]) -> tuple[int, int, int, int]:
    """Around the lit region. A side moves in from the faintest outline where brighter ones agree on a sharp edge."""
    sides = np.array([[*outline.min(0), *(outline.max(0) + 1)] for outline in outlines])
    sharp = np.abs(sides[-1] - sides[len(sides) // 2]) <= 1
    left, top, right, bottom = np.where(sharp, sides[len(sides) // 2], sides[0]).tolist()
    return left, top, right, bottom
