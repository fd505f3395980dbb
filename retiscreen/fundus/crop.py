"""The one crop that training, evaluation and prediction all see."""

from dataclasses import dataclass

import cv2
import numpy as np

from retiscreen.fundus.decode import Photograph, decode
from retiscreen.fundus.field_of_view import FieldOfView, find_field_of_view
from retiscreen.fundus.geometry import Geometry, field_mask
from retiscreen.fundus.quality import refusal
from retiscreen.io.hashes import short_hash

# Full-resolution colour: a microaneurysm is about two pixels wide.
_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 95, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)


@dataclass(frozen=True)
class Crop:
    """A square around the field. It is always held as JPEG, so a stored crop and a fresh one score alike."""

    jpeg: bytes
    geometry: Geometry
    refusal: str = ""
    """Why it cannot be graded, if it cannot."""
    source_hash: str = ""
    """The `short_hash` of the photograph's file."""

    @property
    def status(self) -> str:
        return "ungradable" if self.refusal else "ok"

    def pixels(self) -> np.ndarray:
        """(size, size, 4) uint8: red, green, blue, and 255 where there is retina."""
        rgb = cv2.imdecode(np.frombuffer(self.jpeg, np.uint8), cv2.IMREAD_COLOR_RGB)
        assert rgb is not None
        rgba = cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA)
        rgba[..., 3] = self.geometry.retina(len(rgb))
        return rgba


def crop_file(data: bytes, size: int) -> tuple[Crop, Photograph]:
    """Crop an image file to `size` pixels, or raise `Unreadable`. The photograph comes back as it was decoded."""
    photograph = decode(data, min_side=size)
    field = find_field_of_view(photograph.pixels)
    if field.diameter < size and photograph.reduction > 1:
        # The field is smaller than the frame promised, so the reduction threw away detail that the crop can hold.
        photograph = decode(data, min_side=int(min(photograph.pixels.shape[:2]) * size / field.diameter) + 1)
        field = find_field_of_view(photograph.pixels)
    window, geometry = _cut(photograph, field)
    pixels = _resized(window, size)
    reason = refusal(pixels, geometry, field.has_rim)
    # Names and dates are burnt into the corners by some cameras.
    pixels = cv2.cvtColor(cv2.bitwise_and(pixels, pixels, mask=field_mask(size)), cv2.COLOR_RGB2BGR)
    jpeg = cv2.imencode(".jpg", pixels, _JPEG)[1].tobytes()
    return Crop(jpeg, geometry, reason, short_hash(data)), photograph


def _cut(photograph: Photograph, field: FieldOfView) -> tuple[np.ndarray, Geometry]:
    """The box of whole pixels around the field, padded with black where the frame cuts it."""
    wide, high = max(1, round(2 * field.radius_x)), max(1, round(2 * field.radius_y))
    x0, y0 = round(field.x - wide / 2), round(field.y - high / 2)
    rows, columns = photograph.pixels.shape[:2]
    seen = photograph.pixels[max(y0, 0) : y0 + high, max(x0, 0) : x0 + wide]
    pads = (max(-y0, 0), max(y0 + high - rows, 0), max(-x0, 0), max(x0 + wide - columns, 0))
    window = cv2.copyMakeBorder(seen, *pads, cv2.BORDER_CONSTANT, value=(0, 0, 0))
    pairs = [(x0 + wide / 2, y0 + high / 2), (wide / 2, high / 2), (field.left, field.top), (field.right, field.bottom)]
    in_source = np.multiply(pairs, (photograph.width / columns, photograph.height / rows))
    return window, Geometry(photograph.width, photograph.height, *in_source.round(2).ravel().tolist())


def _resized(window: np.ndarray, size: int) -> np.ndarray:
    if min(window.shape[:2]) <= size:
        return cv2.resize(window, (size, size), interpolation=cv2.INTER_CUBIC)
    if 1.4 * size < len(window) < 2.5 * size:
        # Averaging exact 2 by 2 blocks is several times quicker than any other ratio, and this step skips no pixel.
        window = cv2.resize(window, (2 * size, 2 * size), interpolation=cv2.INTER_LINEAR)
    return cv2.resize(window, (size, size), interpolation=cv2.INTER_AREA)
