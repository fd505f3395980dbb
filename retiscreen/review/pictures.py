"""The two pictures that the page lays over each other. Both cover the crop's square."""

import math
from typing import TYPE_CHECKING

import cv2
import numpy as np

from retiscreen.fundus.decode import decode
from retiscreen.fundus.lesions import LESION_KINDS
from retiscreen.reporting.pictures import COLOURS

if TYPE_CHECKING:
    from retiscreen.prediction.finding import Original

ANY_KIND = "lesions"
"""The one layer of a model that tells no kinds."""
LAYER_COLOURS = {
    layer: "#{:02x}{:02x}{:02x}".format(*colour)
    for layer, colour in [*zip(LESION_KINDS, COLOURS.values(), strict=True), (ANY_KIND, COLOURS["cyan"])]
}
_LEAST_DIAMETER = 1024  # pixels: a photograph is reduced only by whole factors, and never below this
_GAP = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))  # keeps a line off its lesion
_STYLE = (
    "path{fill:none;stroke-width:1.5px;stroke-linejoin:round;vector-effect:non-scaling-stroke}"
    "path:not(:target){display:none}"
)


def clean_photograph(original: "Original") -> np.ndarray:
    """The box around the field of view. All outside the field is black, since some cameras print names there."""
    geometry = original.geometry
    pixels = _sharp_enough(original)
    scale = np.divide(pixels.shape[1::-1], (geometry.width, geometry.height))
    radii = np.array([geometry.radius_x, geometry.radius_y]) * scale
    corner = np.round(np.array([geometry.centre_x, geometry.centre_y]) * scale - radii).astype(int)
    step = max(1, int(2 * radii.min() / _LEAST_DIAMETER))
    size = np.maximum(1, np.round(2 * radii / step)).astype(int)

    # The lit part of the box, in the result's pixels.
    start = np.ceil((np.array([geometry.left, geometry.top]) * scale - corner) / step).astype(int).clip(0, size)
    lit_end = np.minimum(np.round(np.array([geometry.right, geometry.bottom]) * scale), pixels.shape[1::-1])
    end = ((lit_end - corner) // step).astype(int).clip(start, size)
    (left, top), (right, bottom) = corner + start * step, corner + end * step
    lit = pixels[top:bottom, left:right]
    picture = np.zeros((size[1], size[0], 3), np.uint8)
    if lit.size:
        if step > 1:
            lit = cv2.resize(lit, (end - start).tolist(), interpolation=cv2.INTER_AREA)
        window = np.s_[start[1] : end[1], start[0] : end[0]]
        cv2.copyTo(lit, _ellipse(*size.tolist())[window], picture[window])
    return picture


def _sharp_enough(original: "Original") -> np.ndarray:
    """A large JPEG was decoded at a fraction of its size, which suits the model and is too coarse for a grader."""
    photograph, geometry = original.photograph, original.geometry
    allowed = 2 * min(geometry.radius_x, geometry.radius_y) / _LEAST_DIAMETER
    if photograph.reduction <= max(1, allowed):
        return photograph.pixels
    return decode(original.data, min_side=math.ceil(min(geometry.width, geometry.height) / allowed)).pixels


def _ellipse(width: int, height: int) -> np.ndarray:
    box = ((width - 1) / 2, (height - 1) / 2), (width, height), 0
    return cv2.ellipse(np.zeros((height, width), np.uint8), box, 255, cv2.FILLED)


def outlines(marked: np.ndarray, kinds: np.ndarray | None) -> bytes:
    """An SVG file that shows the layer named after `#` in its address. A page on disk cannot read a mask's pixels."""
    layers = {ANY_KIND: marked}
    if kinds is not None:
        layers = {kind: kinds == number for number, kind in enumerate(LESION_KINDS, 1)}
    paths = (f'<path id="{name}" stroke="{LAYER_COLOURS[name]}" d="{_path(mask)}"/>' for name, mask in layers.items())
    box = f"-0.5 -0.5 {len(marked)} {len(marked)}"  # whole coordinates are the centres of pixels
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{box}"><style>{_STYLE}</style>{"".join(paths)}</svg>'
    return svg.encode()


def _path(mask: np.ndarray) -> str:
    contours, _ = cv2.findContours(cv2.dilate(mask.view(np.uint8), _GAP), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    smoothed = (cv2.approxPolyDP(contour, 0.75, closed=True) for contour in contours)
    return "".join(f"M{' '.join(map(str, points.ravel().tolist()))}Z" for points in smoothed)
