"""Random changes to a crop that leave its grade alone."""

import cv2
import numpy as np

Window = tuple[slice, slice]
SCALE = (0.87, 1.15)
_LOG_GAIN = 0.2
_LOG_GAMMA = 0.15
_LOG_GAMMA_BY_CHANNEL = 0.1
_SHARPENING = (-0.6, 1.4)  # how much of the finest detail is added
_MOST_NOISE = 1.2  # grey levels
_JPEG_QUALITY = (85, 99)
_COARSE_COLOUR = 2 / 3  # share of pictures


def augment(crop: np.ndarray, rng: np.random.Generator, shift: float, jitter: float) -> np.ndarray:
    """Flip, turn, zoom and shift an (S, S, 4) crop, then change its brightness and contrast.

    This is the paper's list, at the sizes of Huang et al. (2021).
    """
    size = len(crop)
    centre = np.full(2, (size - 1) / 2)
    # One mirror and any turn make up both of the paper's flips.
    turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), rng.uniform(*SCALE))[:, :2]
    linear = turn * (rng.choice((-1, 1)), 1)
    offset = centre - linear @ centre + rng.uniform(-shift, shift, 2) * size
    moved = cv2.warpAffine(crop, np.column_stack([linear, offset]), (size, size), flags=cv2.INTER_LINEAR)

    brightness, contrast = rng.uniform(1 - jitter, 1 + jitter, 2)
    levels = np.arange(256.0)
    mean = np.mean(cv2.mean(crop[::8, ::8])[:3])
    colour = np.clip(brightness * (mean + contrast * (levels - mean)), 0, 255)
    return cv2.LUT(moved, np.dstack([colour, colour, colour, levels]).round().astype(np.uint8))


def change_camera(crop: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Give each channel another gain and gamma, and sharpen or soften the picture."""
    gain = np.exp(rng.uniform(-_LOG_GAIN, _LOG_GAIN, 3))
    gamma = np.exp(rng.uniform(-_LOG_GAMMA, _LOG_GAMMA) + rng.uniform(-_LOG_GAMMA_BY_CHANNEL, _LOG_GAMMA_BY_CHANNEL, 3))
    levels = np.linspace(0, 1, 256)[None, :, None]
    table = (255 * gain * levels**gamma).clip(0, 255).round().astype(np.uint8)
    rgb = cv2.LUT(cv2.cvtColor(crop, cv2.COLOR_RGBA2RGB), table)
    amount = rng.uniform(*_SHARPENING)
    rgb = cv2.addWeighted(rgb, 1 + amount, cv2.GaussianBlur(rgb, (5, 5), 1), -amount, 0)
    return _with_retina(rgb, crop)


def compress(crop: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Add sensor noise and save as JPEG, which gives drawn lesions the grain of the picture around them."""
    noise = rng.standard_normal(crop.shape[:2], np.float32) * np.float32(rng.uniform(0, _MOST_NOISE))
    bgr = cv2.add(cv2.cvtColor(crop, cv2.COLOR_RGBA2BGR), cv2.cvtColor(noise, cv2.COLOR_GRAY2BGR), dtype=cv2.CV_8U)
    coarse = rng.random() < _COARSE_COLOUR
    sampling = cv2.IMWRITE_JPEG_SAMPLING_FACTOR_420 if coarse else cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444
    options = (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(*_JPEG_QUALITY)), cv2.IMWRITE_JPEG_SAMPLING_FACTOR, sampling)
    rgb = cv2.imdecode(cv2.imencode(".jpg", bgr, options)[1], cv2.IMREAD_COLOR_RGB)
    assert rgb is not None
    return _with_retina(rgb, crop)


def random_window(size: int, side: int, rng: np.random.Generator) -> Window:
    top, left = rng.integers(size - side + 1, size=2)
    return slice(top, top + side), slice(left, left + side)


def _with_retina(rgb: np.ndarray, crop: np.ndarray) -> np.ndarray:
    rgba = cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA)
    rgba[..., 3] = crop[..., 3]
    return rgba
