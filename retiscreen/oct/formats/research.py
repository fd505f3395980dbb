"""MetaImage and NIfTI, in which data sets and research tools keep volumes."""

import math
import re
from collections.abc import Sequence

import numpy as np

from retiscreen.errors import Unreadable
from retiscreen.oct.formats.pages import Pages, check_size, in_microns, on_disk

METAIMAGE_SUFFIXES = (".mhd", ".mha")
NIFTI_SUFFIXES = (".nii", ".nii.gz")
RETOUCH_SCAN, RETOUCH_OUTLINES = "oct.mhd", "reference.mhd"
_MILLIMETRES = {"meter": 1000, "mm": 1, "unknown": 1, "micron": 0.001}
_UNSTATED = 1  # the spacing that writers of both formats put where they are given none


def data_file(header: bytes) -> str | None:
    """The name of the file that holds a MetaImage's voxels. None if they follow the header."""
    name = _field(header, "ElementDataFile")
    if not name:
        raise Unreadable("it is not a MetaImage header")
    if name.upper().startswith("LIST") or re.search(r"[%/\\]", name):
        raise Unreadable("its voxels are not in one file beside it: save it again as .mha")
    return None if name.upper() == "LOCAL" else name


def read_metaimage(header: bytes, voxels: bytes = b"") -> Pages:
    import metaimageio

    check_size(math.prod(map(int, _field(header, "DimSize").split())))
    name = data_file(header)
    with on_disk({".header": header} | ({name: voxels} if name else {})) as path:
        pixels, fields = metaimageio.read(path)
    # The library reads the beginning of a file that is too long, as it is under a wrong size or type.
    if name and not fields.get("CompressedData") and len(voxels) != pixels.nbytes + fields.get("HeaderSize", 0):
        raise Unreadable(f"{name} has {len(voxels):,} bytes, and its header describes {pixels.nbytes:,}")
    if fields.get("ElementNumberOfChannels", 1) > 1:
        pixels = pixels.max(-1)
    return _as_bscans(pixels.T, fields.get("ElementSpacing", ()))


def read_nifti(data: bytes, name: str) -> Pages:
    import nibabel

    with on_disk({"scan.nii.gz" if name.lower().endswith(".gz") else "scan.nii": data}) as path:
        image = nibabel.load(path, mmap=False)
        assert isinstance(image, nibabel.Nifti1Image)  # as a NIfTI-2 image is too
        check_size(math.prod(image.shape))
        pixels = np.asarray(image.dataobj)
    return _as_bscans(pixels, image.header.get_zooms(), _MILLIMETRES[image.header.get_xyzt_units()[0]])


def _field(header: bytes, key: str) -> str:
    found = re.search(rf"^\s*{key}\s*=(.*)".encode(), header, re.IGNORECASE | re.MULTILINE)
    return found[1].decode().strip() if found else ""


def _as_bscans(pixels: np.ndarray, steps: Sequence[float], millimetres: float = 1) -> Pages:
    """The axes run across, in depth and between B-scans, unless their spacing says otherwise: depth has the finest."""
    if pixels.ndim < 2 or math.prod(pixels.shape[3:]) > 1:
        raise Unreadable(f"it has {pixels.ndim} axes, and is not one volume")
    pixels = pixels.reshape(*pixels.shape[:2], -1)
    known = [0 if step == _UNSTATED else float(step) * millimetres for step in [*steps, 0, 0, 0][:3]]
    across, depth, between = 0, 1, 2
    if all(known) and pixels.shape[2] > 1:
        depth, across, between = sorted((depth, across, between), key=known.__getitem__)
    spacing = in_microns(known[between], known[depth], known[across])
    return Pages(list(pixels.transpose(between, depth, across)), spacing)
