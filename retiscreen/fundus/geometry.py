"""Where a crop lies in its photograph, and the way there and back."""

from dataclasses import dataclass, fields
from typing import Any, Self

import cv2
import numpy as np

_RIM_MARGIN = 0.012  # of the crop's side: the blurred edge of the aperture is not retina


def field_mask(size: int) -> np.ndarray:
    """The circle that fills a crop: (size, size) uint8, 0 or 255."""
    return cv2.circle(np.zeros((size, size), np.uint8), (size - 1, size - 1), size, 255, cv2.FILLED, shift=1)


@dataclass(frozen=True)
class Geometry:
    """In pixels of the upright photograph: its size, the field that the crop encloses, and the lit box."""

    width: int
    height: int
    centre_x: float
    centre_y: float
    radius_x: float
    radius_y: float
    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def columns(cls) -> list[str]:
        return [field.name for field in fields(cls)]

    @classmethod
    def from_row(cls, row: Any) -> Self:
        width, height, *rest = (getattr(row, column) for column in cls.columns())
        return cls(int(width), int(height), *map(float, rest))

    def retina(self, size: int) -> np.ndarray:
        """Which pixels of the crop show retina: (size, size) uint8, 0 or 255."""
        along = (np.arange(size, dtype=np.float32) + 0.5) * 2 / size - 1
        margin = 2 * _RIM_MARGIN
        x, y = self.centre_x + along * self.radius_x, self.centre_y + along * self.radius_y
        inset = margin * self.radius_x
        columns = np.where((x > self.left + inset) & (x < self.right - inset), along**2, np.inf)
        rows = np.where((y > self.top + inset) & (y < self.bottom - inset), along**2, np.inf)
        return (columns[None] < (1 - margin) ** 2 - rows[:, None]).view(np.uint8) * np.uint8(255)

    def retina_area(self, size: int) -> int:
        """How many of those pixels there are. At least 1, so that a share of it is always defined."""
        return int(np.count_nonzero(self.retina(size))) or 1

    def frame_size(self, size: int) -> tuple[int, int]:
        """Width and height of the whole photograph at the resolution of a crop of this size."""
        scale = size / (2 * min(self.radius_x, self.radius_y))
        return max(1, round(self.width * scale)), max(1, round(self.height * scale))

    def to_frame(self, values: np.ndarray, frame: tuple[int, int]) -> np.ndarray:
        """Lay a map of the crop on the whole photograph, drawn `frame` (width, height) pixels large."""
        return cv2.warpAffine(values, self._crop_to_frame(len(values), frame), frame, flags=cv2.INTER_LINEAR)

    def to_crop(self, values: np.ndarray, size: int) -> np.ndarray:
        """Cut the crop from a map of the whole photograph, averaging over the pixels that merge."""
        frame = self.frame_size(size)
        shrunk = cv2.resize(values, frame, interpolation=cv2.INTER_AREA)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(shrunk, self._crop_to_frame(size, frame), (size, size), flags=flags)

    def _crop_to_frame(self, size: int, frame: tuple[int, int]) -> np.ndarray:
        zoom = np.divide(frame, (self.width, self.height))
        scale = zoom * (self.radius_x, self.radius_y) * 2 / size
        corner = zoom * (self.centre_x - self.radius_x, self.centre_y - self.radius_y)
        # OpenCV puts whole coordinates at pixel centres.
        return np.column_stack([np.diag(scale), corner + scale / 2 - 0.5])
