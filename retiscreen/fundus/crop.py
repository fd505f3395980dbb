"""The one crop that training, evaluation and prediction all see."""

from dataclasses import dataclass

import cv2
import numpy as np

from retiscreen.fundus.decode import Photograph, decode
from retiscreen.fundus.field_of_view import FieldOfView, find_field_of_view
from retiscreen.fundus.geometry import Geometry, field_mask
from retiscreen.fundus.likeness import perceptual_hash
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
    perceptual_hash: str = ""
    """Nearly the same for a copy that was resized or compressed again."""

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
    likeness = perceptual_hash(pixels, geometry)
    # Names and dates are burnt into the corners by some cameras.
    disc = cv2.bitwise_and(pixels, pixels, mask=field_mask(size))
    _, jpeg = cv2.imencode(".jpg", cv2.cvtColor(disc, cv2.COLOR_RGB2BGR), _JPEG)
    return Crop(jpeg.tobytes(), geometry, reason, short_hash(data), likeness), photograph


def _cut(photograph: Photograph, field: FieldOfView) -> tuple[np.ndarray, Geometry]:
    """The box of whole pixels around the field, padded with black where the frame cuts it."""
    width = max(1, round(2 * field.radius_x))
    height = max(1, round(2 * field.radius_y))
    left = round(field.x - width / 2)
    top = round(field.y - height / 2)
    rows, columns = photograph.pixels.shape[:2]
    seen = photograph.pixels[max(top, 0) : top + height, max(left, 0) : left + width]
    pads = (max(-top, 0), max(top + height - rows, 0), max(-left, 0), max(left + width - columns, 0))
    window = cv2.copyMakeBorder(seen, *pads, cv2.BORDER_CONSTANT, value=(0, 0, 0))

    centre = (left + width / 2, top + height / 2)
    radii = (width / 2, height / 2)
    scale = (photograph.width / columns, photograph.height / rows)
    in_source = np.multiply([centre, radii, (field.left, field.top), (field.right, field.bottom)], scale)
    return window, Geometry(photograph.width, photograph.height, *in_source.round(2).ravel().tolist())


def _resized(window: np.ndarray, size: int) -> np.ndarray:
    if min(window.shape[:2]) <= size:
        return cv2.resize(window, (size, size), interpolation=cv2.INTER_CUBIC)
    if 1.4 * size < len(window) < 2.5 * size:
        # Averaging exact 2 by 2 blocks is several times quicker than any other ratio, and this step skips no pixel.
        window = cv2.resize(window, (2 * size, 2 * size), interpolation=cv2.INTER_LINEAR)
    return cv2.resize(window, (size, size), interpolation=cv2.INTER_AREA)
