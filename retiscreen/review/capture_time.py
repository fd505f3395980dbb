"""When a photograph was taken, as its camera recorded it. Unlike a file's time, this survives a copy."""

import io
from datetime import datetime

from PIL import ExifTags, Image

from retiscreen.io.dicom import is_dicom

_DICOM_DATES = ("AcquisitionDateTime", "AcquisitionDate", "ContentDate", "StudyDate")


def day_taken(data: bytes) -> str:
    """Such as `2026-03-01`, from EXIF or DICOM. Empty if the file does not say."""
    try:
        digits = _from_dicom(data) if is_dicom(data) else _from_exif(data)
        return datetime.strptime(digits[:8], "%Y%m%d").date().isoformat()
    except Exception:  # Tags are missing or malformed in many ways, and the pixels have decoded.
        return ""


def _from_dicom(data: bytes) -> str:
    import pydicom

    tags = pydicom.dcmread(io.BytesIO(data), stop_before_pixels=True)
    return str(next(filter(None, map(tags.get, _DICOM_DATES))))


def _from_exif(data: bytes) -> str:
    # Not PNG: Pillow would decode all its pixels to look for EXIF after them.
    image = Image.open(io.BytesIO(data), formats=("JPEG", "TIFF", "WEBP"))
    tags = image.getexif().get_ifd(ExifTags.IFD.Exif)
    return str(tags[ExifTags.Base.DateTimeOriginal]).replace(":", "")
