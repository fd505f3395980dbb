import io
import struct
import warnings
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.encaps import encapsulate

from retiscreen.errors import Unreadable
from retiscreen.fundus.decode import decode
from retiscreen.parallel import in_order
from tests.support import fundus, saved

PIXELS = fundus()
GREY = np.dstack([PIXELS[..., 0]] * 3)
YBR = cv2.cvtColor(PIXELS, cv2.COLOR_RGB2YCrCb)[..., [0, 2, 1]].copy()


def dicom(pixels, photometric="RGB", bits=8, syntax=None, frame=None, **header):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.SOPClassUID, dataset.SOPInstanceUID = uid.OphthalmicPhotography8BitImageStorage, uid.generate_uid()
    dataset.set_pixel_data(pixels, photometric, bits)
    if frame:
        dataset.PixelData = encapsulate([frame])
        dataset["PixelData"].is_undefined_length = True
        dataset.file_meta.TransferSyntaxUID = syntax
    elif syntax:
        dataset.compress(syntax)
    dataset.update(header)
    file = io.BytesIO()
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()


def lossless_jpeg(pixels):
    """ITU-T T.81 annex H, with predictor 1 and a four-bit code for each size of difference."""
    predicted = np.roll(pixels.astype(int), 1, axis=1)
    predicted[:, 0] = [[128] * 3, *pixels[:-1, 0]]
    codes = {0: "0000"}
    for difference in {*range(-255, 256)} - {0}:
        size = difference.bit_length()
        codes[difference] = f"{size:04b}{(difference - (difference < 0)) % 2**size:0{size}b}"
    bits = "".join(map(codes.get, (pixels - predicted).ravel().tolist()))
    bits += "1" * (-len(bits) % 8)
    segments = {
        0xC3: struct.pack(">BHHB", 8, *pixels.shape) + bytes([1, 0x11, 0, 2, 0x11, 0, 3, 0x11, 0]),
        0xC4: bytes([0, 0, 0, 0, 9, *[0] * 12, *range(9)]),
        0xDA: bytes([3, 1, 0, 2, 0, 3, 0, 1, 0, 0]),
    }
    header = b"".join(struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body for marker, body in segments.items())
    return b"\xff\xd8" + header + int(bits, 2).to_bytes(len(bits) // 8).replace(b"\xff", b"\xff\0") + b"\xff\xd9"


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
    "jpeg in dicom": (
        dicom(
            PIXELS,
            syntax=uid.JPEGBaseline8Bit,
            frame=saved(PIXELS, "JPEG", quality=98, subsampling=1),
            PhotometricInterpretation="YBR_FULL_422",
        ),
        PIXELS,
    ),
    "lossless jpeg in dicom": (dicom(PIXELS, syntax=uid.JPEGLosslessSV1, frame=lossless_jpeg(PIXELS)), PIXELS),
    "lossless ybr jpeg in dicom": (
        dicom(YBR, "YBR_FULL", syntax=uid.JPEGLosslessSV1, frame=lossless_jpeg(YBR)),
        PIXELS,
    ),
    "jpeg-ls in dicom": (dicom(PIXELS, syntax=uid.JPEGLSLossless), PIXELS),
    "16-bit jpeg 2000 in dicom": (dicom(PIXELS.astype("u2") * 257, bits=16, syntax=uid.JPEG2000Lossless), PIXELS),
    **{kind: (saved(PIXELS, kind), PIXELS) for kind in ("BMP", "PPM", "JPEG2000", "TGA", "PCX", "SGI")},
    "webp": (saved(PIXELS, "WEBP", lossless=True), PIXELS),
    "avif": (saved(PIXELS, "AVIF", quality=95, speed=10), PIXELS),
    "gif": (saved(GREY[..., 0], "GIF"), GREY),
    "12 bits in a 16-bit ppm": (deep(".ppm", PIXELS, 12), PIXELS),
    "16-bit grey jpeg 2000": (saved(GREY[..., 0].astype(np.uint16) * 257, "JPEG2000"), GREY),
    "inverted 12-bit dicom": (dicom(4095 - GREY[..., 0].astype(np.uint16) * 16, "MONOCHROME1", 12), GREY),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_pixels(form):
    data, expected = FORMS[form]
    assert np.abs(decode(data).pixels.astype(int) - expected).mean() < 1.5


@pytest.mark.filterwarnings("ignore")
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


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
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


def test_a_long_strip_is_refused_from_its_header():
    with pytest.raises(Unreadable, match="60,000 by 60 pixels"):
        decode(saved(Image.new("L", (60_000, 60), 90)))


@pytest.mark.parametrize("kind", ["TIFF", "GIF", "PNG", "WEBP"])
def test_a_second_picture_is_never_passed_over(kind):
    with pytest.raises(Unreadable, match="several pictures"):
        decode(saved(PIXELS, kind, save_all=True, append_images=[Image.fromarray(fundus(1, grade=3))]))


@pytest.mark.parametrize("kind", ["TIFF", "MPO"])
def test_a_cameras_preview_is_not_a_second_picture(kind):
    preview = Image.fromarray(PIXELS[::4, ::4])
    preview.encoderinfo = {"tiffinfo": {254: 1}}
    photograph = decode(saved(PIXELS, kind, save_all=True, append_images=[preview]))
    assert np.abs(photograph.pixels.astype(int) - PIXELS).mean() < 3


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (dicom(PIXELS, SamplesPerPixel=1), "RGB with SamplesPerPixel 1"),
        (dicom(PIXELS, syntax=uid.MPEG4HP41, frame=b"video!"), "MPEG-4.*export it uncompressed"),
    ],
    ids=["header", "video"],
)
def test_a_whole_dicom_file_is_not_called_damaged(data, message):
    with pytest.raises(Unreadable, match=message):
        decode(data)


def test_decoding_in_threads_leaves_the_callers_warning_filters_alone(monkeypatch):
    before = list(warnings.filters)
    seen, open_image = [], Image.open
    monkeypatch.setattr(Image, "open", lambda *a, **k: seen.append(list(warnings.filters)) or open_image(*a, **k))
    list(in_order(decode, [FORMS["png"][0]] * 8, workers=4))
    assert [*seen, warnings.filters] == [before] * 9
