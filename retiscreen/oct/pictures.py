"""B-scans with their fluid outlined."""

import cv2
import numpy as np

from retiscreen.reporting.pictures import outlined_by_kind

_WIDTH, _ACROSS = 640, 3


def overlay(pixels: np.ndarray, mask: np.ndarray, label: str = "") -> np.ndarray:
    size = _WIDTH, min(_WIDTH, round(_WIDTH * pixels.shape[0] / pixels.shape[1]))
    grey = cv2.resize(np.nan_to_num(pixels.astype(np.float32)), size, interpolation=cv2.INTER_AREA)
    picture = np.dstack([cv2.convertScaleAbs(grey, alpha=255 / max(grey.max(), 1e-6))] * 3)
    picture = outlined_by_kind(picture, cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST_EXACT))
    return cv2.putText(picture, label, (8, size[1] - 10), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255, 220, 0))


def sheet(pictures: list[np.ndarray]) -> np.ndarray:
    across = max(min(_ACROSS, len(pictures)), -(-len(pictures) // 64))  # a JPEG is at most 65,535 pixels high
    padded = pictures + [np.zeros_like(pictures[0])] * (-len(pictures) % across)
    return np.vstack([np.hstack(padded[start : start + across]) for start in range(0, len(padded), across)])
