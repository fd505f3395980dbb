"""Volume files to B-scans, and what each file says of its own geometry."""

import io
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image, ImageSequence
from PIL.TiffImagePlugin import TiffImageFile

from retiscreen.errors import Unreadable

PICTURES = (".png", ".jpg", ".jpeg", ".bmp")
STACKS = (".tif", ".tiff", ".dcm", ".dicom")
"""One of these may hold a single B-scan, or all of them."""
DEVICES = (".vol", ".e2e", ".fda")
MAX_VOXELS = 2**29


@dataclass(frozen=True)
class Pages:
    pixels: list[np.ndarray]
    spacing: tuple[float | None, ...] = (None, None, None)
    """Microns between B-scans, in depth and across."""
    surfaces: np.ndarray | None = None
    """(2, N, W): the device's own top and bottom of the retina in pixels, NaN where it found none."""
    number: int | None = None
    """Its place in a series, for a DICOM file of one frame."""


def read_pages(data: bytes, name: str) -> Pages:
    """Or `Unreadable`."""
    suffix = PurePosixPath(name).suffix.lower()
    try:
        if suffix in DEVICES:
            return _from_device(data, suffix)
        return _from_dicom(data) if data[128:132] == b"DICM" else _from_raster(data)
    except Unreadable as error:
        raise Unreadable(f"{name}: {error}") from None
    except Exception as error:  # Decoders report damage under many types.
        cause = "no image" if isinstance(error, Image.UnidentifiedImageError) else " ".join(str(error).split())[:120]
        raise Unreadable(f"{name} is damaged or cut short ({cause})") from None


def check_size(voxels: int) -> None:
    if voxels > MAX_VOXELS:
        raise Unreadable(f"over the limit of {MAX_VOXELS:,} voxels")


def _from_raster(data: bytes) -> Pages:
    image = Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "BMP", "TIFF"))
    pages = []
    voxels = 0
    for page in ImageSequence.Iterator(image):
        voxels += page.width * page.height
        check_size(voxels)
        # The palette of a mask is not its value, and that of a B-scan is the grey scale.
        pages.append(np.array(page.convert("RGB")).max(2) if len(page.getbands()) > 1 else np.array(page))
    # Pillow only warns of a TIFF that ends inside a page's directory. A whole file's last page points to no other.
    if isinstance(image, TiffImageFile) and image.tag_v2.next:
        raise OSError(f"it ends in page {len(pages)}")
    return Pages(pages)


def _from_dicom(data: bytes) -> Pages:
    import pydicom

    file = pydicom.dcmread(io.BytesIO(data))
    frames = int(file.get("NumberOfFrames") or 1)
    check_size(frames * file.Rows * file.Columns)
    pixels = file.pixel_array.reshape(frames, file.Rows, file.Columns, -1).max(3)
    if file.PhotometricInterpretation == "MONOCHROME1":
        pixels = pixels.max() - pixels
    each = file.get("PerFrameFunctionalGroupsSequence") or []
    groups = [*(file.get("SharedFunctionalGroupsSequence") or []), *each[:1]]
    holders = [*(group.PixelMeasuresSequence[0] for group in groups if "PixelMeasuresSequence" in group), file]

    def stated(keyword: str) -> Any:
        return next((holder.get(keyword) for holder in holders if holder.get(keyword)), None)

    # SliceThickness is the beam's width, whatever some exporters put there.
    between = stated("SpacingBetweenSlices")
    places = [
        frame.PlanePositionSequence[0].get("ImagePositionPatient") for frame in each if "PlanePositionSequence" in frame
    ]
    if not between and len(places) > 1 and all(places):
        between = np.median(np.linalg.norm(np.diff(np.array(places, float), axis=0), axis=1))
    spacing = tuple(1000 * abs(float(mm)) if mm else None for mm in (between, *(stated("PixelSpacing") or (0, 0))))
    return Pages(list(pixels), spacing, number=file.get("InstanceNumber") if frames == 1 else None)


def _from_device(data: bytes, suffix: str) -> Pages:
    with TemporaryDirectory() as folder:
        path = Path(folder, f"volume{suffix}")
        path.write_bytes(data)
        try:
            import eyepy

            readers = {".vol": eyepy.import_heyex_vol, ".e2e": _only_volume, ".fda": eyepy.import_topcon_fda}
            volume = readers[suffix](path)
        except ImportError as error:
            needs = "eyepy[fda]" if "oct-converter" in str(error) else "the oct extra"
            raise Unreadable(f"reading it needs {needs}") from None
    # eyepy finds no scale in an E2E file.
    scales = (volume.scale_z, volume.scale_y, volume.scale_x) if volume.scale_unit == "mm" else (0, 0, 0)
    bottom = next((name for name in ("BM", "RPE") if name in volume.layers), None)
    surfaces = (
        np.stack([volume.layers[name].data for name in ("ILM", bottom)]) if bottom and "ILM" in volume.layers else None
    )
    return Pages(list(volume.data), tuple(1000 * abs(scale) or None for scale in scales), surfaces)


def _only_volume(path: Path) -> Any:
    from eyepy.io import HeE2eReader

    with HeE2eReader(path) as reader:
        volumes = [volume for volume in reader.volumes if len(volume) > 1]
    if len(volumes) != 1:
        raise Unreadable(f"it holds {len(volumes)} volumes: export one to a file")
    return volumes[0]
