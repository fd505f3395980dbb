"""Heidelberg's XML export: an index that names a picture for each B-scan, and says where it lies.

eyepy's reader is not used: it joins all of a file's series into one volume, and fails on a single line.
"""

import re
from dataclasses import dataclass, replace
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from retiscreen.oct.formats.pages import Pages, in_microns

SUFFIX = ".xml"
_CONTEXT = "OphthalmicAcquisitionContext"
_NOT_FOUND = 1e38  # and above, in a surface


@dataclass(frozen=True)
class Series:
    _element: Element

    @property
    def bscans(self) -> list[str]:
        """The names of their files, which lie beside the index."""
        return [_file_name(image) for image in self._images]

    @property
    def others(self) -> list[str]:
        """Likewise of its localiser, and of any map."""
        return [_file_name(image) for image in self._element.iterfind("Image") if not _is_bscan(image)]

    def describe(self, pages: Pages) -> Pages:
        """`pages` are the pictures of its B-scans."""
        scales = (self._images[0].findtext(f"{_CONTEXT}/{scale}") for scale in ("ScaleY", "ScaleX"))
        pages = replace(pages, spacing=in_microns(None, *(float(scale or 0) for scale in scales)))
        width = pages.pixels[0].shape[1]
        surfaces = [[_surface(image, name, width) for image in self._images] for name in ("ILM", "BM")]
        pages = replace(pages, surfaces=np.array(surfaces))
        starts, ends = (np.array([_point(image, end) for image in self._images]) for end in ("Start", "End"))
        # A circle has a centre in place of an end, and a line may be scanned again and again.
        if np.isnan([starts, ends]).any() or not np.ptp(starts, axis=0).any():
            return replace(pages, is_raster=False)
        return replace(pages, starts=starts, directions=ends - starts)

    @property
    def _images(self) -> list[Element]:
        return list(filter(_is_bscan, self._element.iterfind("Image")))


def is_index(beginning: bytes) -> bool:
    return b"<HEDX" in beginning


def read_index(data: bytes) -> list[Series]:
    # Exports hold patients' names in the computer's code page, whatever they declare.
    root = ElementTree.fromstring(data.decode("utf-8-sig", errors="replace"))
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return [Series(element) for element in root.iterfind("BODY/Patient/Study/Series")]


def _is_bscan(image: Element) -> bool:
    return image.findtext("ImageType/Type") == "OCT"


def _file_name(image: Element) -> str:
    """The export gives a path on the computer that made it."""
    return re.split(r"[/\\]", image.findtext("ImageData/ExamURL", ""))[-1].strip()


def _point(image: Element, end: str) -> list[float]:
    return [1000 * float(image.findtext(f"{_CONTEXT}/{end}/Coord/{axis}") or "nan") for axis in "XY"]


def _surface(image: Element, name: str, width: int) -> np.ndarray:
    rows = np.array(image.findtext(f".//SegLine[Name='{name}']/Array", "").split(), float)
    return np.where(rows < _NOT_FOUND, rows, np.nan) if len(rows) == width else np.full(width, np.nan)
