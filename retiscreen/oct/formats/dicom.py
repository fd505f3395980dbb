"""DICOM: a volume in one file, or a file for each B-scan."""

import io
from typing import IO, TYPE_CHECKING, Any, NamedTuple

import numpy as np

from retiscreen.oct.formats.pages import Pages, check_size, in_microns

if TYPE_CHECKING:
    from pydicom import Dataset

SUFFIXES = (".dcm", ".dicom")
_NOT_BSCANS = {
    "OP": "a localiser or photograph",
    "XC": "a photograph",
    "OPM": "a thickness map",
    "OPTENF": "an en face picture",
    "OPTBSV": "an analysis of flow",
}
"""By modality."""
_PHOTOGRAPHS = ("OP", "XC")


class Header(NamedTuple):
    instead: str
    """What it holds, if that is not B-scans."""
    frames: int
    series: str
    """The same for the files of one scan of one eye."""
    instance: int | None


def read_header(file: IO[bytes]) -> Header:
    import pydicom

    dataset = pydicom.dcmread(file, stop_before_pixels=True)
    frames = int(dataset.get("NumberOfFrames") or 1)
    modality = dataset.get("Modality")
    kind = dataset.file_meta.MediaStorageSOPClassUID
    if "Rows" not in dataset and "Image" not in kind.name and not kind.is_private:
        instead = "a DICOM index or document"
    elif "LOCALIZER" in dataset.get("ImageType", ()):
        instead = "a localiser"
    elif modality in _PHOTOGRAPHS and frames > 1:  # Converters give volumes these modalities too.
        instead = ""
    else:
        instead = _NOT_BSCANS.get(modality, "")
    series = " ".join(str(dataset.get(keyword, "")) for keyword in ("SeriesInstanceUID", "ImageLaterality"))
    instance = dataset.get("InstanceNumber")
    return Header(instead, frames, series, None if instance is None else int(instance))


def read_dicom(data: bytes, is_outline: bool = False) -> Pages:
    import pydicom
    from pydicom.pixels import apply_color_lut

    dataset = pydicom.dcmread(io.BytesIO(data))
    frames = int(dataset.get("NumberOfFrames") or 1)
    check_size(frames * dataset.Rows * dataset.Columns)
    pixels = dataset.pixel_array
    if dataset.PhotometricInterpretation == "PALETTE COLOR" and not is_outline:
        pixels = apply_color_lut(pixels, dataset)[..., :3]
    pixels = pixels.reshape(frames, dataset.Rows, dataset.Columns, -1).max(3)
    if dataset.PhotometricInterpretation == "MONOCHROME1":
        pixels = pixels.max() - pixels

    def of_each_frame(group: str, keyword: str) -> list[Any]:
        return [_stated(dataset, frame, group, keyword) for frame in range(frames)]

    # SliceThickness is the beam's width, whatever some exporters put there.
    between = _stated(dataset, 0, "PixelMeasuresSequence", "SpacingBetweenSlices")
    depth, across = _stated(dataset, 0, "PixelMeasuresSequence", "PixelSpacing") or (None, None)
    spacing = in_microns(between, depth, across)
    places = of_each_frame("PlanePositionSequence", "ImagePositionPatient")
    orientations = of_each_frame("PlaneOrientationSequence", "ImageOrientationPatient")
    starts = 1000 * np.array(places, float) if all(places) else None
    directions = np.array(orientations, float)[:, :3] if all(orientations) else None

    # An ophthalmic file also draws each B-scan on its localiser, in that picture's pixels.
    courses = of_each_frame("OphthalmicFrameLocationSequence", "OphthalmicImageOrientation")
    lines = of_each_frame("OphthalmicFrameLocationSequence", "ReferenceCoordinates")
    is_placed = starts is not None and np.ptp(starts, axis=0).any()
    if not is_placed and all(line and len(line) == 4 for line in lines):
        ends = np.array(lines, float).reshape(frames, 2, 2)
        directions = ends[:, 1] - ends[:, 0]
        length = np.linalg.norm(directions[0])
        starts = ends[:, 0] * dataset.Columns * spacing[2] / length if spacing[2] and length else None
    return Pages(list(pixels), spacing, None, starts, directions, is_raster="NONLINEAR" not in courses)


def _stated(dataset: "Dataset", frame: int, group: str, keyword: str) -> Any:
    """A frame's own value, or else that which all frames share, or else that of a file with no functional groups."""
    own = (dataset.get("PerFrameFunctionalGroupsSequence") or [])[frame : frame + 1]
    shared = dataset.get("SharedFunctionalGroupsSequence") or []
    holders = [*(groups.get(group)[0] for groups in (*own, *shared) if groups.get(group)), dataset]
    return next((holder.get(keyword) for holder in holders if holder.get(keyword)), None)
