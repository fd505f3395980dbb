"""PNG, JPEG, BMP and TIFF."""

import io
from typing import IO, NamedTuple

import numpy as np
from PIL import Image, ImageSequence
from PIL.TiffImagePlugin import TiffImageFile

from retiscreen.oct.formats.pages import Pages, check_size

TIFF_SUFFIXES = (".tif", ".tiff")
SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", *TIFF_SUFFIXES)
_FORMATS = ("PNG", "JPEG", "BMP", "TIFF")
_NEW_SUBFILE_TYPE, _REDUCED_RESOLUTION = 254, 1


class Header(NamedTuple):
    size: tuple[int, int]
    has_more_pages: bool


def read_header(file: IO[bytes]) -> Header:
    image = Image.open(file, formats=_FORMATS)
    return Header(image.size, _has_next_page(image))


def read_pictures(data: bytes, is_outline: bool = False) -> Pages:
    """An outline's values are its palette's indices, and a B-scan's are the palette's greys."""
    image = Image.open(io.BytesIO(data), formats=_FORMATS)
    pages = []
    voxels = 0
    for page in ImageSequence.Iterator(image) if isinstance(image, TiffImageFile) else [image]:
        if _is_thumbnail(page):
            continue
        voxels += page.width * page.height
        check_size(voxels)
        has_colours = len(page.getbands()) > 1 or (page.mode == "P" and not is_outline)
        pages.append(np.array(page.convert("RGB")).max(2) if has_colours else np.array(page))
    # Pillow only warns of a TIFF that ends inside a page's directory. A whole file's last page points to no other.
    if _has_next_page(image) or not pages:
        raise OSError(f"it ends in page {len(pages)}")
    return Pages(pages)


def _has_next_page(image: Image.Image) -> bool:
    return isinstance(image, TiffImageFile) and bool(image.tag_v2.next)


def _is_thumbnail(page: Image.Image) -> bool:
    return isinstance(page, TiffImageFile) and bool(page.tag_v2.get(_NEW_SUBFILE_TYPE, 0) & _REDUCED_RESOLUTION)
