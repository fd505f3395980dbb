"""Pictures for people. They are made from pixels alone, so they carry none of the input's metadata."""

import cv2
import numpy as np

COLOURS = {"cyan": (0, 255, 230), "orange": (255, 150, 0), "magenta": (255, 60, 255), "green": (60, 255, 60)}
"""Of the kinds of lesion or fluid, in order."""


def outlined(rgb: np.ndarray, mask: np.ndarray, colour: tuple[int, int, int] = COLOURS["cyan"]) -> np.ndarray:
    """A line just outside each lesion, so that the lesion itself stays visible."""
    width = max(1, round(len(rgb) / 800))
    inner, outer = (
        cv2.dilate(mask.astype(np.uint8), cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * reach + 1,) * 2))
        for reach in (width, 2 * width)
    )
    picture = rgb[..., :3].copy()
    picture[outer > inner] = colour
    return picture


def outlined_by_kind(rgb: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """`kinds` is 0, or each pixel's kind counted from 1."""
    for number, colour in enumerate(COLOURS.values(), 1):
        if (own := kinds == number).any():
            rgb = outlined(rgb, own, colour)
    return rgb[..., :3]


def tinted(rgb: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    """A uint8 map of any size in colour, over the photograph in dim grey."""
    resized = cv2.resize(evidence, rgb.shape[1::-1], interpolation=cv2.INTER_LINEAR)
    colour = cv2.applyColorMap(resized, cv2.COLORMAP_INFERNO)[..., ::-1]
    return cv2.addWeighted(np.ascontiguousarray(colour), 0.85, np.dstack([rgb[..., 1]] * 3), 0.45, 0)


def jpeg(pixels: np.ndarray) -> bytes:
    """Of grey or RGB pixels."""
    ordered = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    options = (cv2.IMWRITE_JPEG_QUALITY, 88, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)
    return cv2.imencode(".jpg", ordered, options)[1].tobytes()
