"""Image files to upright 8-bit RGB pixels."""

import io
import warnings
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from retiscreen.errors import Unreadable

MAX_PIXELS = 80_000_000
_FORMATS = ("JPEG", "PNG", "TIFF")


@dataclass(frozen=True)
class Photograph:
    """Pixels (H, W, 3), perhaps reduced, and the size of the upright photograph they come from."""

    pixels: np.ndarray
    width: int
    height: int

    @property
    def reduction(self) -> float:
        return self.width / self.pixels.shape[1]


def decode(data: bytes, min_side: int | None = None) -> Photograph:
    """Decode a file. A JPEG is reduced in the DCT domain as far as keeps both sides at `min_side` or more."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return _decode_dicom(data) if data[128:132] == b"DICM" else _decode_raster(data, min_side)
    except Unreadable:
        raise
    except Image.DecompressionBombError:
        raise _too_large() from None
    except Image.UnidentifiedImageError:
        raise Unreadable("not a JPEG, PNG, TIFF or DICOM image" if data else "the file is empty") from None
    except Exception as error:  # Decoders report damage under many types, and one bad file must not stop a job.
        raise Unreadable(f"damaged or cut short ({' '.join(str(error).split())[:120]})") from None


def _too_large() -> Unreadable:
    return Unreadable(f"over the limit of {MAX_PIXELS // 10**6} megapixels")


def _decode_raster(data: bytes, min_side: int | None) -> Photograph:
    image: Image.Image = Image.open(io.BytesIO(data), formats=_FORMATS)
    width, height = image.size
    if width * height > MAX_PIXELS:
        raise _too_large()
    # A copy that stopped early can leave zeros, which a JPEG decoder would turn into pixels without complaint.
    if (
        data.startswith(b"\xff\xd8")
        and data.endswith(bytes(256))
        and b"\xff\xd9" not in data[data.rfind(b"\xff\xda") :]
    ):
        raise Unreadable("damaged or cut short (it ends in zeros)")
    if min_side:
        image.draft("RGB", (min_side, min_side))
    if any(";16" in str(tile.args) for tile in getattr(image, "tile", ())):
        image.load()  # OpenCV keeps all 16 bits of a colour file, which Pillow cannot; Pillow notices damage.
        deep = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
        assert deep is not None
        return _whole(_to_8_bits(deep[..., ::-1]))
    if image.mode in ("I", "F"):
        raise Unreadable("32-bit pixels are not supported: save it with 8 or 16 bits")
    # Pillow's TIFF reader reports the upright size already.
    if image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8):
        width, height = height, width
    ImageOps.exif_transpose(image, in_place=True)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return Photograph(np.asarray(image if image.mode == "RGB" else image.convert("RGB")), width, height)


def _decode_dicom(data: bytes) -> Photograph:
    import pydicom
    from pydicom.pixels import apply_color_lut

    dataset = pydicom.dcmread(io.BytesIO(data))
    if "PixelData" not in dataset:
        raise Unreadable("the DICOM file holds no image")
    if dataset.Rows * dataset.Columns > MAX_PIXELS:
        raise _too_large()
    if int(dataset.get("NumberOfFrames") or 1) > 1:
        raise Unreadable("the DICOM file holds several frames, not one photograph")
    pixels = dataset.pixel_array
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        pixels = apply_color_lut(pixels, dataset)
    elif dataset.PhotometricInterpretation == "MONOCHROME1":
        pixels = (2**dataset.BitsStored - 1 - pixels.astype(np.int32)).astype(pixels.dtype)
    return _whole(_to_8_bits(pixels if pixels.ndim == 3 else np.dstack([pixels] * 3)))


def _to_8_bits(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype == np.uint8:
        return pixels
    # Cameras put 10, 12 or 14 bits in 16-bit files without saying so.
    peak = pixels.max()
    full_scale = next(2**bits - 1 for bits in (8, 10, 12, 14, 16) if peak < 2**bits)
    return cv2.convertScaleAbs(np.maximum(pixels, 0), alpha=255 / full_scale)


def _whole(pixels: np.ndarray) -> Photograph:
    return Photograph(np.ascontiguousarray(pixels), pixels.shape[1], pixels.shape[0])
