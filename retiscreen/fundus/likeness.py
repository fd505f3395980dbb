"""Whether two crops show the same photograph, after it was resized or compressed again.

A perceptual hash of the vessels finds candidates. Two exposures of one eye, or two dim eyes seen through the same dust,
can be near in it too, so their light and colour are then compared, which no two exposures share.
"""

import cv2
import numpy as np

from retiscreen.fundus.geometry import Geometry

HASH_BITS = 256
MAX_HASH_DISTANCE = 52
"""Bits in which the hashes of a copy and its original may differ. Those of two eyes differ in about half."""
_SIDE = 64
_MAX_LEVEL_DIFFERENCE = 2.0  # of 255, averaged over the retina
_MIN_CORRELATION = 0.97

_RADIUS = np.hypot(*(np.indices((_SIDE, _SIDE)) + 0.5 - _SIDE / 2)) / (_SIDE / 2)
# The rim is left out: it is alike in all photographs, and moves a little when one is resized.
_WINDOW = ((0.88 - _RADIUS) / 0.1).clip(0, 1).astype(np.float32)
# The lowest frequencies are left out: they show where the disc and the macula lie, which many eyes share.
_FREQUENCIES = np.argsort(np.hypot(*np.indices((_SIDE, _SIDE))), axis=None, kind="stable")[96 : 96 + HASH_BITS]
INVERTED_BY_FLIP = np.array(np.divmod(_FREQUENCIES, _SIDE)) % 2
"""(2, HASH_BITS): the bits that change when a picture is flipped along each axis, which are its odd frequencies."""


def perceptual_hash(pixels: np.ndarray, geometry: Geometry) -> str:
    """Of a crop's (S, S, 3) RGB pixels, in hex: the signs of the DCT of its detail."""
    grey = cv2.cvtColor(_thumbnail(pixels), cv2.COLOR_RGB2GRAY)
    retina = _inset(geometry.retina(_SIDE), 1)
    spectrum = cv2.dct(_detail(grey, retina, (0.7, 2), noise=0.15) * _WINDOW)
    return np.packbits(spectrum.ravel()[_FREQUENCIES] > 0).tobytes().hex()


def is_same_photograph(one: np.ndarray, other: np.ndarray) -> bool:
    """Of two arrays from `Crop.pixels`."""
    thumbnails = [_thumbnail(one), _thumbnail(other)]
    retina = _inset(np.minimum(*thumbnails)[..., 3] > 254, 2)
    inside = retina > 0
    if not inside.any():
        return False
    differences = cv2.split(thumbnails[0] - thumbnails[1])[:3]
    if np.mean([np.abs(_blur(colour, retina, 1))[inside] for colour in differences]) > _MAX_LEVEL_DIFFERENCE:
        return False
    greys = [cv2.cvtColor(thumbnail, cv2.COLOR_RGBA2GRAY) for thumbnail in thumbnails]
    first, second = [_detail(grey, retina, (1.5, 6), noise=0.3)[inside] for grey in greys]
    return bool(first @ second > _MIN_CORRELATION * np.linalg.norm(first) * np.linalg.norm(second))


def _thumbnail(pixels: np.ndarray) -> np.ndarray:
    return cv2.resize(pixels, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA).astype(np.float32)


def _inset(mask: np.ndarray, pixels: int) -> np.ndarray:
    """The mask less a margin, as 0 and 1."""
    return cv2.erode((mask > 0).astype(np.float32), np.ones((2 * pixels + 1, 2 * pixels + 1), np.uint8))


def _detail(grey: np.ndarray, retina: np.ndarray, sigmas: tuple[float, float], noise: float) -> np.ndarray:
    """A difference of Gaussians, with its contrast evened out so that the bright disc does not outweigh the vessels."""
    fine, coarse = sigmas
    detail = (_blur(grey, retina, fine) - _blur(grey, retina, coarse)) * retina
    return detail / (cv2.GaussianBlur(np.abs(detail), (0, 0), 4) + noise)


def _blur(values: np.ndarray, retina: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian average over the retina alone."""
    return cv2.GaussianBlur(values * retina, (0, 0), sigma) / (cv2.GaussianBlur(retina, (0, 0), sigma) + 1e-4)
