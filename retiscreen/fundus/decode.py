"""Image files to upright 8-bit RGB pixels."""

import io
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, ImageSequence

from retiscreen.errors import Unreadable
from retiscreen.io.dicom import is_dicom

if TYPE_CHECKING:
    from pydicom import Dataset

MAX_PIXELS = 80_000_000
# The crop is a square around the picture, so a thin strip of few pixels could ask for any amount of memory.
_MAX_ASPECT = 4
_MAX_STRIP = 4096  # pixels
# Not the icons, textures and drawings that Pillow also opens, nor PostScript, for which it runs another program.
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "PPM", "WEBP", "JPEG2000", "GIF", "AVIF", "QOI", "PCX", "SGI", "SUN", "TGA")
_QUARTER_TURNS = (5, 6, 7, 8)  # EXIF orientations
_THUMBNAIL = 1  # the bit of a TIFF page's NewSubfileType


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
    if not data:
        raise Unreadable("the file is empty")
    try:
        return _decode_dicom(data) if is_dicom(data) else _decode_raster(data, min_side)
    except Unreadable:
        raise
    except Image.DecompressionBombError:
        raise _too_large() from None
    except Image.UnidentifiedImageError:
        raise Unreadable("not a JPEG, PNG, TIFF or DICOM image, nor of another format that is read") from None
    except Exception as error:  # Decoders report damage under many types, and one bad file must not stop a job.
        raise Unreadable(f"damaged or cut short ({' '.join(str(error).split())[:120]})") from None


def _too_large() -> Unreadable:
    return Unreadable(f"over the limit of {MAX_PIXELS // 10**6} megapixels")


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise _too_large()
    if max(width, height) > max(_MAX_STRIP, _MAX_ASPECT * min(width, height)):
        raise Unreadable(f"{width:,} by {height:,} pixels: one side is over {_MAX_ASPECT} times the other")


def _decode_raster(data: bytes, min_side: int | None) -> Photograph:
    image: Image.Image = Image.open(io.BytesIO(data), formats=_FORMATS)
    width, height = image.size
    _check_size(width, height)
    if _has_more_pictures(image):
        raise Unreadable("the file holds several pictures: save each as a file of its own")
    if _ends_in_zeros(data):
        raise Unreadable("damaged or cut short (it ends in zeros)")
    if min_side:
        image.draft("RGB", (min_side, min_side))
    if image.mode != "F" and _may_have_16_bits(image):
        image.load()  # OpenCV keeps all 16 bits of a colour file, which Pillow cannot; Pillow notices damage.
        deep = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
        if deep is not None:
            return _whole(deep[..., ::-1])
    if image.mode.startswith(("I", "F")):
        raise Unreadable("32-bit and signed pixels are not supported: save it with 8 or 16 bits")
    # Pillow's TIFF reader reports the upright size already.
    if image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS:
        width, height = height, width
    ImageOps.exif_transpose(image, in_place=True)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return Photograph(np.asarray(image if image.mode == "RGB" else image.convert("RGB")), width, height)


def _has_more_pictures(image: Image.Image) -> bool:
    """Pages or frames. A camera's preview, in a JPEG or as a TIFF page marked so, is the same picture again."""
    if image.format == "MPO" or not getattr(image, "is_animated", False):
        return False
    if image.format != "TIFF":
        return True
    kinds = [page.getexif().get(ExifTags.Base.NewSubfileType, 0) for page in ImageSequence.Iterator(image)]
    image.seek(0)
    return not all(kind & _THUMBNAIL for kind in kinds[1:])


def _ends_in_zeros(data: bytes) -> bool:
    """A copy that stopped early can leave zeros, which a JPEG decoder would turn into pixels without complaint."""
    if not data.startswith(b"\xff\xd8") or not data.endswith(bytes(256)):
        return False
    last_scan = data.rfind(b"\xff\xda")
    return b"\xff\xd9" not in data[last_scan:]


def _may_have_16_bits(image: Image.Image) -> bool:
    return image.format in ("JPEG2000", "PPM") or any(";16" in str(tile.args) for tile in getattr(image, "tile", ()))


def _decode_dicom(data: bytes) -> Photograph:
    import pydicom
    from pydicom.pixels import apply_color_lut

    dataset = pydicom.dcmread(io.BytesIO(data))
    if "PixelData" not in dataset:
        raise Unreadable("the DICOM file holds no image")
    _check_size(dataset.Columns, dataset.Rows)
    if int(dataset.get("NumberOfFrames") or 1) > 1:
        raise Unreadable("the DICOM file holds several frames, not one photograph")
    colours = dataset.PhotometricInterpretation
    if colours.startswith(("RGB", "YBR")) != (dataset.SamplesPerPixel == 3):
        raise Unreadable(
            f"its DICOM header gives {colours} with SamplesPerPixel {dataset.SamplesPerPixel}, which cannot both be "
            "true: correct the header, or export it again"
        )
    pixels = _dicom_pixels(dataset)
    if pixels.shape[:2] != (dataset.Rows, dataset.Columns):
        raise Unreadable("the DICOM file holds more frames than its header says: export it again")
    if colours == "PALETTE COLOR":
        pixels = apply_color_lut(pixels, dataset)
    elif colours == "MONOCHROME1":
        pixels = (2**dataset.BitsStored - 1 - pixels.astype(np.int32)).astype(pixels.dtype)
    return _whole(pixels if pixels.ndim == 3 else np.dstack([pixels] * 3))


def _dicom_pixels(dataset: "Dataset") -> np.ndarray:
    """pydicom reads lossless and deep JPEG only through a plugin under the GPL, which we leave to the user."""
    from pydicom import uid
    from pydicom.encaps import get_frame
    from pydicom.pixels import convert_color_space

    syntax = dataset.file_meta.TransferSyntaxUID
    has_plugin = find_spec("libjpeg") is not None
    if syntax in uid.JPEGTransferSyntaxes and dataset.BitsStored > 8 and not has_plugin:
        raise Unreadable(f"JPEG of {dataset.BitsStored} bits in DICOM needs a decoder: pip install pylibjpeg-libjpeg")
    if syntax in (uid.JPEGLossless, uid.JPEGLosslessSV1) and not has_plugin:
        frame = Image.open(io.BytesIO(get_frame(dataset.PixelData, 0, number_of_frames=1)), formats=["JPEG"])
        _check_size(*frame.size)
        pixels = np.asarray(frame)
        is_ybr = dataset.PhotometricInterpretation.startswith("YBR")
        return convert_color_space(pixels, "YBR_FULL", "RGB") if is_ybr else pixels
    try:
        return dataset.pixel_array
    except NotImplementedError:
        raise Unreadable(f"DICOM stored as {syntax.name} is not supported: export it uncompressed") from None


def _to_8_bits(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype == np.uint8:
        return pixels
    # Cameras put 10, 12 or 14 bits in 16-bit files without saying so.
    peak = pixels.max()
    full_scale = next(2**bits - 1 for bits in (8, 10, 12, 14, 16) if peak < 2**bits)
    return cv2.convertScaleAbs(np.maximum(pixels, 0), alpha=255 / full_scale)


def _whole(pixels: np.ndarray) -> Photograph:
    height, width = pixels.shape[:2]
    return Photograph(np.ascontiguousarray(_to_8_bits(pixels)), width, height)
