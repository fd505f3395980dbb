"""Fitting the rim of the field of view. A rim is a row of x, y and the two radii: resizing can make it an ellipse."""

import cv2
import numpy as np

_TOLERANCE = 1.25  # pixels
_ELLIPSE_ADVANTAGE = 1.08  # how much better than a circle an ellipse must fit to be believed
_RAYS = np.exp(2j * np.pi * np.arange(180) / 180).view(float).reshape(-1, 2)
# Fixed sets of positions along an outline: RANSAC that gives the same answer on every run.
_SAMPLES = np.cumsum(np.random.default_rng(0).uniform([0, *[0.07] * 4], [1, *[0.24] * 4], (32, 5)), axis=1) % 1


def fit_rim(light: np.ndarray, outlines: list[np.ndarray]) -> np.ndarray | None:
    """Of the rims that the outlines suggest, the one across which the light falls most."""
    level = np.sqrt(light, dtype=np.float32)
    arcs = [_arcs(outline) for outline in outlines]
    # Most photographs need no search: the two brighter outlines lie all along one circle.
    if len(outlines) > 2 and len(arcs[-2]) and len(rims := _propose(outlines[-1], arcs[-1], is_round=True)):
        plain = all((np.abs(_gaps(points, rims[:1])) < 2 * _TOLERANCE).mean() > 0.9 for points in arcs[-2:])
        if plain and _is_dark_outside(light, rims[0]):
            return _refine(level, rims[0], is_round=True)
    best, to_beat = None, 0.0
    for is_round in (True, False):
        proposals = (_propose(outline, points, is_round) for outline, points in zip(outlines, arcs, strict=True))
        if len(rims := np.concatenate([np.empty((0, 4)), *proposals])):
            rim = _refine(level, rims[_sharpness(level, rims).argmax()], is_round)
            if (sharpness := _sharpness(level, rim[None])[0]) > to_beat and _is_dark_outside(light, rim):
                best, to_beat = rim, sharpness * _ELLIPSE_ADVANTAGE
    return best


def _arcs(outline: np.ndarray) -> np.ndarray:
    """Points of the outline that could be on the rim: not on a straight cut, nor in the bite of a shadow."""
    left, top, width, height = cv2.boundingRect(outline)
    hull = cv2.polylines(np.zeros((top + height, left + width), np.uint8), [cv2.convexHull(outline)], True, 1, 3)
    (x, y), (dx, dy) = outline.T, np.abs(np.roll(outline, 5, 0) - np.roll(outline, -5, 0)).T
    off_box = (x > left + 1) & (x < left + width - 2) & (y > top + 1) & (y < top + height - 2)
    points = outline[off_box & (dx > 1) & (dy > 1) & (hull[y, x] > 0)] + 0.5
    return points[:: len(points) // 96 + 1] if len(points) >= 0.1 * max(width, height) else points[:0]


def _propose(outline: np.ndarray, points: np.ndarray, is_round: bool) -> np.ndarray:
    """The few rims that most of an outline's arcs lie on."""
    if not len(points):
        return np.empty((0, 4))
    extent = max(cv2.boundingRect(outline)[2:])
    rims = _least_squares(points[(_SAMPLES[:, :: 2 if is_round else 1] * len(points)).astype(int)], is_round)
    longer, shorter = rims[:, 2:].max(1), rims[:, 2:].min(1)
    rims = rims[(longer > 0.45 * extent) & (longer < 0.8 * extent) & (shorter > 0.55 * longer)]
    # A rim that leaves lit retina outside would hide it from the model.
    rims = rims[(_gaps(outline[:: len(outline) // 48 + 1] + 0.5, rims) > 0.04 * extent).mean(1) < 0.1]
    support = (np.abs(_gaps(points, rims)) < _TOLERANCE).mean(1)
    best = np.argsort(-support, kind="stable")[:2]
    return rims[best[support[best] > 0.2]]


def _is_dark_outside(light: np.ndarray, rim: np.ndarray) -> bool:
    samples = light[::4, ::4]
    gaps = _gaps(4 * np.indices(samples.shape)[::-1].reshape(2, -1).T + 0.5, rim[None])[0].reshape(samples.shape)
    inside = samples[gaps < 0]
    return inside.size > 0 and (samples[gaps > 0.08 * rim[2]] > 0.6 * inside.mean() + 8).sum() < 0.02 * inside.size


def _sharpness(level: np.ndarray, rims: np.ndarray) -> np.ndarray:
    return np.sqrt((_falls(level, rims, reach=1).sum(2) - 0.1).clip(0)).sum(1)


def _refine(level: np.ndarray, rim: np.ndarray, is_round: bool) -> np.ndarray:
    """Fit anew to where the light falls fastest along each ray."""
    for reach in (4, 2):
        weights = _falls(level, rim[None], reach)[0].clip(0) ** 2
        peaks = weights.max(1)
        seen = peaks > max(0.01, 0.04 * np.sort(peaks)[-10])
        outwards = weights[seen] @ (np.arange(-reach, reach) + 0.5) / weights[seen].sum(1)
        points = rim[:2] + (rim[2:] + outwards[:, None]) * _RAYS[seen]
        for tolerance in (2 * _TOLERANCE, _TOLERANCE):
            on_rim = np.abs(_gaps(points, rim[None])[0]) < tolerance
            if on_rim.sum() >= 8:
                fitted = _least_squares(points[on_rim][None], is_round)[0]
                rim = fitted if np.abs(fitted - rim).max() < 0.05 * rim[2] else rim
    return rim


def _falls(level: np.ndarray, rims: np.ndarray, reach: int) -> np.ndarray:
    """The drop in light at each pixel step outwards across each rim: (M, rays, 2 * reach). 0 off the frame."""
    radii = rims[:, None, None, 2:] + np.arange(-reach, reach + 1)[:, None]
    places = (rims[:, None, None, :2] + radii * _RAYS[:, None] - 0.5).astype(np.float32)
    samples = cv2.remap(level, places.reshape(len(rims), -1, 2), None, cv2.INTER_LINEAR, borderValue=np.nan)
    falls = -np.diff(samples.reshape(places.shape[:3]))
    return np.where(np.isnan(falls.sum(2, keepdims=True)), 0, falls)


def _least_squares(points: np.ndarray, is_round: bool) -> np.ndarray:
    """Solve x² + k y² = a x + b y + c for each set of (M, N, 2) points. A circle has k = 1."""
    mean = points.mean(1, keepdims=True)
    x, y = np.moveaxis(points - mean, 2, 0)
    terms = np.stack([x, y, np.ones_like(x)] + ([] if is_round else [-y * y]), 1)
    target = x * x + y * y if is_round else x * x
    gram = terms @ terms.transpose(0, 2, 1) + 1e-6 * np.eye(terms.shape[1])
    a, b, c, *rest = np.linalg.solve(gram, terms @ target[..., None])[..., 0].T
    k = rest[0].clip(0.01) if rest else 1
    squared = (c + a * a / 4 + b * b / (4 * k)).clip(1)
    return np.column_stack([a / 2 + mean[:, 0, 0], b / (2 * k) + mean[:, 0, 1], np.sqrt(squared), np.sqrt(squared / k)])


def _gaps(points: np.ndarray, rims: np.ndarray) -> np.ndarray:
    """About how far each point lies outside each rim: (M, N)."""
    dx, dy = (points[:, 0] - rims[:, :1]) / rims[:, 2:3], (points[:, 1] - rims[:, 1:2]) / rims[:, 3:]
    return (np.sqrt(dx * dx + dy * dy) - 1) * rims[:, 2:3]
