import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.encaps import encapsulate
from pydicom.uid import JPEGBaseline8Bit, OphthalmicPhotography8BitImageStorage, generate_uid

from retiscreen.errors import Unreadable
from retiscreen.fundus.decode import decode
from tests.support import fundus, saved

PIXELS = fundus()
GREY = np.dstack([PIXELS[..., 0]] * 3)


def dicom(pixels, photometric="RGB", bits=8, jpeg=False):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.SOPClassUID, dataset.SOPInstanceUID = OphthalmicPhotography8BitImageStorage, generate_uid()
    dataset.set_pixel_data(pixels, photometric, bits)
    if jpeg:
        dataset.PixelData = encapsulate([saved(pixels, "JPEG", quality=98, subsampling=1)])
        dataset["PixelData"].is_undefined_length = True
        dataset.PhotometricInterpretation, dataset.file_meta.TransferSyntaxUID = "YBR_FULL_422", JPEGBaseline8Bit
    file = io.BytesIO()
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()


def deep(suffix, pixels, bits):
    return cv2.imencode(suffix, (pixels[..., ::-1] / 255 * (2**bits - 1)).round().astype(np.uint16))[1].tobytes()


FORMS = {
    "png": (saved(PIXELS), PIXELS),
    "tiff": (saved(PIXELS, "TIFF", compression="tiff_lzw"), PIXELS),
    "progressive jpeg": (saved(PIXELS, "JPEG", quality=98, progressive=True), PIXELS),
    "cmyk jpeg": (saved(Image.fromarray(PIXELS).convert("CMYK"), "JPEG", quality=98), PIXELS),
    "white under transparency": (
        saved(np.dstack([np.where(GREY > 0, PIXELS, 255), (GREY[..., 0] > 0) * 255]).astype("u1")),
        PIXELS,
    ),
    "grey": (saved(GREY[..., 0]), GREY),
    "16-bit png": (deep(".png", PIXELS, 16), PIXELS),
    "12 bits in a 16-bit tiff": (deep(".tif", PIXELS, 12), PIXELS),
    "16-bit grey png": (saved(GREY[..., 0].astype(np.uint16) * 257), GREY),
    "16-bit grey tiff": (saved(GREY[..., 0].astype(np.uint16) * 257, "TIFF"), GREY),
    "dicom": (dicom(PIXELS), PIXELS),
    "jpeg in dicom": (dicom(PIXELS, jpeg=True), PIXELS),
    "inverted 12-bit dicom": (dicom(4095 - GREY[..., 0].astype(np.uint16) * 16, "MONOCHROME1", 12), GREY),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_pixels(form):
    data, expected = FORMS[form]
    assert np.abs(decode(data).pixels.astype(int) - expected).mean() < 1.5


@pytest.mark.parametrize("form", FORMS)
def test_a_file_cut_short_is_never_decoded(form):
    data = FORMS[form][0]
    with pytest.raises(Unreadable):
        decode(data[: len(data) * 2 // 3], min_side=64)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [(3, np.rot90(PIXELS, 2)), (6, np.rot90(PIXELS)), (8, np.rot90(PIXELS, -1)), (2, PIXELS[:, ::-1])],
)
def test_exif_orientation_is_applied(kind, orientation, stored):
    exif = Image.Exif()
    exif[274] = orientation
    photograph = decode(saved(stored.copy(), kind, exif=exif))
    assert (photograph.width, photograph.height) == (300, 240)
    assert np.abs(photograph.pixels.astype(int) - PIXELS).mean() < 3


@pytest.mark.parametrize("side", [10_000, 60_000])
def test_a_huge_image_is_refused_from_its_header(side):
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    data = saved(PIXELS)
    with pytest.raises(Unreadable, match="80 megapixels"):
        decode(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])


def test_a_jpeg_whose_end_is_zeros_is_refused_but_padding_is_not():
    data = saved(PIXELS, "JPEG")
    assert decode(data + bytes(999)).width == 300
    with pytest.raises(Unreadable, match="cut short"):
        decode(data[:3000] + bytes(99_000))
