"""Spoiled copies of crops, each as one fault of photography would leave it. They stand in for quality labels."""

from collections.abc import Callable

import cv2
import numpy as np

from retiscreen.fundus.geometry import field_mask
from retiscreen.gradability.verdicts import Verdict

Generator = np.random.Generator
Change = Callable[[np.ndarray, np.ndarray, Generator], np.ndarray]
"""Of float pixels, given which of them are retina."""
_COARSE = 32  # shadows and veils are smooth, so they are drawn this large
_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 92, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)


def spoiled(crop: np.ndarray, defect: Verdict, rng: Generator) -> np.ndarray:
    """`crop` is (S, S, 4), as `Crop.pixels` gives it. So is the result."""
    return _changed(crop, _SPOILERS[defect], rng)


def varied(crop: np.ndarray, rng: Generator) -> np.ndarray:
    """A copy that is as gradable as `crop`: from another camera, and perhaps with a shadow or glare at the rim."""
    return _changed(crop, _tolerable, rng)


def _changed(crop: np.ndarray, change: Change, rng: Generator) -> np.ndarray:
    retina = crop[..., 3]
    changed = change(crop[..., :3].astype(np.float32), retina > 0, rng)
    noise = rng.uniform(0, 1.2) * rng.standard_normal(changed.shape[:2], np.float32)
    pixels = (changed + noise[..., None] + 0.5).clip(0, 255).astype(np.uint8)
    lit = cv2.dilate(retina, np.ones((1 + len(crop) // 48,) * 2, np.uint8)) & field_mask(len(crop))
    stored = cv2.imencode(".jpg", cv2.bitwise_and(pixels, pixels, mask=lit), _JPEG)[1]
    decoded = cv2.imdecode(stored, cv2.IMREAD_COLOR)
    assert decoded is not None
    return np.dstack([decoded, retina])


def _between(rng: Generator, low: float, high: float) -> float:
    """Even on a log scale."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _softened(pixels: np.ndarray, retina: np.ndarray, share: float) -> np.ndarray:
    """A Gaussian blur of that share of the width, which the black surround does not enter."""
    weight = retina.astype(np.float32)
    sigma = share * len(pixels)
    sums = cv2.GaussianBlur(pixels * weight[..., None], (0, 0), sigma)
    return sums / (cv2.GaussianBlur(weight, (0, 0), sigma)[..., None] + 1e-4)


def _enlarged(coarse: np.ndarray, size: int) -> np.ndarray:
    return cv2.resize(coarse.astype(np.float32), (size, size), interpolation=cv2.INTER_CUBIC).clip(0, 1)[..., None]


def _distance(rng: Generator, reach: float) -> np.ndarray:
    """In radii, from a point up to `reach` from the centre."""
    y, x = np.ogrid[-1 : 1 : _COARSE * 1j, -1 : 1 : _COARSE * 1j]
    point = reach * rng.uniform() * np.exp(2j * np.pi * rng.uniform())
    return np.abs(x + 1j * y - point)


def _veil_colour(rng: Generator, pixels: np.ndarray, retina: np.ndarray) -> np.ndarray:
    """Stray light is the retina's own colour, or whiter, or bluer."""
    own = pixels[::8, ::8][retina[::8, ::8]].mean(0)
    white = own.max() * rng.uniform(0.8, 1.15, 3)
    return (own + rng.uniform() * (white - own)).astype(np.float32)


def _from_one_side(rng: Generator, edge: float, softness: float) -> np.ndarray:
    """How deep each point lies under a cover whose edge is `edge` radii from the centre."""
    y, x = np.ogrid[-1 : 1 : _COARSE * 1j, -1 : 1 : _COARSE * 1j]
    angle = rng.uniform(0, 2 * np.pi)
    return (x * np.cos(angle) + y * np.sin(angle) - edge) / softness


def _covered(pixels: np.ndarray, depth: np.ndarray, colour: np.ndarray, rng: Generator) -> np.ndarray:
    cover = rng.uniform(0.92, 1) * _enlarged(1 / (1 + np.exp(-depth)), len(pixels))
    return pixels + cover * (colour - pixels)


def _shadow_or_glare(rng: Generator) -> float:
    return rng.uniform(0, 0.5) if rng.uniform() < 0.6 else rng.uniform(1, 2.5)


def _tolerable(pixels: np.ndarray, retina: np.ndarray, rng: Generator) -> np.ndarray:
    level = pixels[::8, ::8][retina[::8, ::8]].mean(0) + 1
    gain = (_between(rng, 0.8, 1.6) * rng.uniform(0.85, 1.15, 3)).astype(np.float32)
    gain = np.minimum(gain, 240 / level)
    pixels = gain * level * (pixels / level) ** _between(rng, 0.6, 1.2)
    if rng.uniform() < 0.5:
        depth = _from_one_side(rng, rng.uniform(0.55, 0.85), rng.uniform(0.05, 0.15))
        pixels = _covered(pixels, depth, _veil_colour(rng, pixels, retina) * _shadow_or_glare(rng), rng)
    return pixels


def _blurred(pixels: np.ndarray, retina: np.ndarray, rng: Generator) -> np.ndarray:
    return _softened(pixels, retina, _between(rng, 0.004, 0.014))


def _dark(pixels: np.ndarray, retina: np.ndarray, rng: Generator) -> np.ndarray:
    green = float(pixels[..., 1][retina].mean())
    gain = min(0.4, _between(rng, 4, 22) / (green + 1))
    return gain * pixels + rng.uniform(0, 0.15) * gain * _veil_colour(rng, pixels, retina)


def _washed_out(pixels: np.ndarray, retina: np.ndarray, rng: Generator) -> np.ndarray:
    """Haze, as from a cataract or a dirty lens, and perhaps too much light."""
    kept = _between(rng, 0.12, 0.38)
    shading = cv2.resize(_softened(pixels[::8, ::8], retina[::8, ::8], 0.08), pixels.shape[:2])
    veil = _veil_colour(rng, pixels, retina) * _between(rng, 0.7, 1.8)
    veil = veil + rng.uniform() * (shading - shading[retina].mean(0))
    return kept * _softened(pixels, retina, _between(rng, 0.0005, 0.003)) + (1 - kept) * veil


def _part_hidden(pixels: np.ndarray, retina: np.ndarray, rng: Generator) -> np.ndarray:
    """The shadow that a small pupil casts on the middle, or a lid or glare from one side."""
    colour = _veil_colour(rng, pixels, retina)
    if rng.uniform() < 0.5:
        depth = (rng.uniform(0.4, 0.75) - _distance(rng, 0.45)) / rng.uniform(0.08, 0.2)
        colour *= rng.uniform(0.02, 0.45)
    else:
        depth = _from_one_side(rng, rng.uniform(-0.25, 0.2), rng.uniform(0.02, 0.15))
        colour *= _shadow_or_glare(rng)
    return _covered(pixels, depth, colour, rng)


def _wrong_field(pixels: np.ndarray, retina: np.ndarray, rng: Generator) -> np.ndarray:
    """The periphery alone: the side away from the optic disc, enlarged to fill the frame."""
    size = len(pixels)
    small, seen = pixels[::8, ::8], retina[::8, ::8]
    standing_out = (_softened(small, seen, 0.03) - _softened(small, seen, 0.12))[..., :2].sum(-1) * seen
    row, column = np.unravel_index(standing_out.argmax(), seen.shape)
    away = np.angle(complex(len(seen) / 2 - column, len(seen) / 2 - row)) + rng.uniform(-0.8, 0.8)
    centre = size / 2 + 0.2 * size * np.array([np.cos(away), np.sin(away)])
    zoom = 0.55
    to_source = np.column_stack([zoom * np.eye(2), centre - zoom * size / 2])
    filled = np.where(retina[..., None], pixels, cv2.resize(_softened(small, seen, 0.12), (size, size)))
    return cv2.warpAffine(filled, to_source, (size, size), flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP)


_SPOILERS: dict[Verdict, Change] = {
    Verdict.BLURRED: _blurred,
    Verdict.DARK: _dark,
    Verdict.WASHED_OUT: _washed_out,
    Verdict.PART_HIDDEN: _part_hidden,
    Verdict.WRONG_FIELD: _wrong_field,
}
