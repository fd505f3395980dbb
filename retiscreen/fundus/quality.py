"""Refusing pictures that show no retina. It needs no model. `retiscreen.gradability` judges the rest."""

import cv2
import numpy as np

from retiscreen.fundus.geometry import Geometry

_MIN_FIELD_PIXELS = 48
_MIN_IN_FRAME = 0.15  # of the square; a whole field covers about 0.7
_SIDE = 128
_LEAST_COLOUR = 0.02  # the gap between the strongest and weakest channel, as a share of the level


def refusal(crop: np.ndarray, geometry: Geometry, has_rim: bool) -> str:
    """Why the crop cannot be graded, or nothing if it can."""
    if 2 * min(geometry.radius_x, geometry.radius_y) < _MIN_FIELD_PIXELS:
        return f"too small: the retina is under {_MIN_FIELD_PIXELS} pixels wide"
    small = cv2.resize(crop, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    inside = cv2.erode(geometry.retina(_SIDE), np.ones((7, 7), np.uint8), borderValue=0) > 0
    if inside.mean() < _MIN_IN_FRAME:
        return "too little of the retina is in the frame"
    grey = small.astype(np.float32) @ np.full(3, 1 / 3, np.float32)
    level = float(grey[inside].mean())
    detail = np.abs(grey - cv2.blur(grey, (5, 5)))[inside]
    if level < 4 or np.percentile(detail, 99) < 0.25:
        return "blank: no detail inside the field of view"
    if np.percentile(detail, 75) > 0.09 * (level + 16):
        return "not a fundus photograph: too much sharp detail"
    red, green, blue = cv2.mean(small, inside.view(np.uint8))[:3]
    pixels = small[inside].astype(np.int16)
    if np.percentile(np.ptp(pixels, axis=1), 90) <= _LEAST_COLOUR * level:
        return "not a colour photograph: it is grey, as an angiogram, an infrared picture or a scan is"
    if (blue > 2 * red + 10 and blue > green) or green > 2 * red + 10:
        return "not a fundus photograph: the colour is wrong"
    if green > 0.9 * red and blue < 0.2 * green and green > 20:
        return "not a colour photograph: it has the red and green of a widefield scanning laser"
    if not has_rim:
        reddish = (pixels[:, 0] > pixels[:, 1] + 5) & (pixels[:, 0] > pixels[:, 2] + 10)
        if reddish.mean() < 0.9:
            return "not a fundus photograph: no circular field and not the colour of a retina"
    return ""
