"""Finding volumes, and reading each with its order, its spacing and its fovea."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath

import numpy as np
from scipy.interpolate import make_interp_spline

from retiscreen.errors import RetiscreenError, Unreadable, some_of
from retiscreen.io.dicom import is_dicom
from retiscreen.io.files import Files
from retiscreen.oct import positions
from retiscreen.oct.details import SPACINGS, Details
from retiscreen.oct.formats import devices, dicom, heidelberg_xml, pictures, research, zeiss
from retiscreen.oct.formats.pages import NO_SPACING, Pages, Spacing, check_size, decoding
from retiscreen.oct.sorting import sort_files
from retiscreen.oct.sources import Source
from retiscreen.progress import log

_DEVICES = {".vol": devices.read_vol, ".e2e": devices.read_e2e, ".fda": devices.read_fda}
_WIDEST_UM, _WIDEST_GAP_UM = 30_000, 3000


@dataclass(frozen=True)
class Stack:
    pixels: np.ndarray
    """(N, H, W), in the order in which they lie in the eye."""
    numbers: np.ndarray
    """What reports call each B-scan. They may have gaps, and ascend unless the file stores them out of order."""
    surfaces: np.ndarray | None = None
    """(2, N, W): the device's own top and bottom of the retina in pixels, NaN where it found none."""
    spacing: Spacing = NO_SPACING
    """As the file states it."""
    stated_steps: np.ndarray | None = None
    """`steps`, if the file gives positions."""
    is_raster: bool = True
    """False for a line, a circle or a star, which sample no volume."""

    @property
    def steps(self) -> np.ndarray:
        """(N,): where each B-scan lies, in units of the spacing between them."""
        return self.numbers.astype(float) if self.stated_steps is None else self.stated_steps

    @property
    def slabs(self) -> np.ndarray:
        """(N,): in those units, how much each stands for: halfway to each neighbour, and at the ends as far out."""
        return np.gradient(self.steps) if self.is_raster and len(self.numbers) > 1 else np.ones(len(self.numbers))

    @cached_property
    def digest(self) -> str:
        """Tells whether two scans are the same, and nothing else of them."""
        return hashlib.sha256(np.ascontiguousarray(self.pixels).data).hexdigest()[:16]

    def by_number(self, pages: np.ndarray) -> np.ndarray:
        """Anything with a page for each B-scan, in the order in which the input has them."""
        return pages[np.argsort(self.numbers)]

    def by_position(self, pages: np.ndarray) -> np.ndarray:
        """The inverse of `by_number`."""
        return pages[np.argsort(np.argsort(self.numbers))]


@dataclass(frozen=True)
class Volume:
    stack: Stack
    spacing: tuple[float, float, float]
    """Microns from one B-scan to the next, which is 0 if it is no raster, in depth and across."""
    fovea: tuple[float, float]
    """Its place among `stack.steps`, and its column."""

    @property
    def is_raster(self) -> bool:
        return self.stack.is_raster

    @property
    def positions_um(self) -> np.ndarray:
        """(N,): each B-scan's distance from the fovea, with a sign."""
        return (self.stack.steps - self.fovea[0]) * self.spacing[0]


def find_volumes(files: Files, root: str) -> list[Source]:
    """It warns of the files that are in none."""
    contents = sort_files(files, root)
    by_reason = defaultdict(list)
    for other in contents.others:
        by_reason[other.reason].append(other.name)
    for reason, names in by_reason.items():
        log.warning("In no volume: %s (%s)", some_of(names), reason)
    if not contents.sources:
        raise RetiscreenError(f"{root} holds no OCT volumes")
    return contents.sources


def find_masks(files: Files, root: str) -> list[Source]:
    """Outlines, each under its volume's name."""
    sources = sort_files(files, root, as_outlines=True).sources
    if not sources:
        raise RetiscreenError(f"{root} holds no masks")
    return sources


def check_names(sources: list[Source]) -> None:
    seen: dict[str, Source] = {}
    for source in sources:
        if (other := seen.setdefault(source.name.lower(), source)) is not source:
            raise RetiscreenError(f"{other.locations[0]} and {source.locations[0]} are both volume {source.name}")


def read_stack(files: Files, source: Source) -> Stack:
    """Or `Unreadable`. Outlines come in the order of their numbers."""
    if source.fault:
        raise Unreadable(source.fault)
    pages = _read_pages(files, source)
    numbers = np.array(source.numbers or range(1, len(pages.pixels) + 1))
    _check_alike(pages.pixels, numbers)
    pages = _reordered(pages, np.argsort(numbers))
    numbers = np.sort(numbers)

    with decoding(source.locations[0]):
        is_raster = positions.is_raster(pages)
        offsets = positions.offsets_um(pages) if is_raster and not source.is_outline else None
    if offsets is None:
        if source.numbers == [] and is_raster:
            raise Unreadable("its files have no positions, and no numbers that tell them apart: their order is unknown")
        return Stack(np.stack(pages.pixels), numbers, pages.surfaces, pages.spacing, None, is_raster)
    order = np.argsort(offsets)
    between = float(np.median(np.diff(offsets[order]) / np.diff(numbers)))
    pages = _reordered(pages, order)
    spacing = (between, *pages.spacing[1:])
    return Stack(np.stack(pages.pixels), numbers[order], pages.surfaces, spacing, numbers[0] + offsets[order] / between)


def read_volume(files: Files, source: Source, details: Details, spacing_um: list[float] | None) -> Volume:
    """The table's word goes before the file's. With no fovea given, the scan is taken to be centred on it."""
    stack = read_stack(files, source)
    if details.bscans not in (None, len(stack.numbers)):
        raise Unreadable(f"it has {len(stack.numbers)} B-scans, and the table says {details.bscans:g}")
    choices = zip(details.spacing, stack.spacing, spacing_um or [0] * 3, strict=True)
    spacing = {name: next(filter(None, choice), 0) for name, choice in zip(SPACINGS, choices, strict=True)}
    missing = [name for name in SPACINGS[0 if stack.is_raster else 1 :] if not spacing[name]]
    if missing:
        raise Unreadable(
            f"its voxel spacing is missing: give {', '.join(missing)} in the volume table, or a default spacing"
        )
    between, depth, across = spacing.values()
    column = (stack.pixels.shape[2] - 1) / 2 if details.fovea_column is None else details.fovea_column
    volume = Volume(stack, (between if stack.is_raster else 0, depth, across), (_step_of(stack, details), column))
    _check_extent(volume)
    return volume


def _step_of(stack: Stack, details: Details) -> float:
    """The fovea's."""
    if details.fovea_bscan is None or not stack.is_raster:
        return float(stack.steps[[0, -1]].mean())
    return float(make_interp_spline(np.sort(stack.numbers), stack.by_number(stack.steps), k=1)(details.fovea_bscan))


def _check_extent(volume: Volume) -> None:
    between, depth, across = volume.spacing
    height, width = volume.stack.pixels.shape[1:]
    is_in_microns = 500 <= height * depth <= 10_000 and 1000 <= width * across <= _WIDEST_UM
    if not is_in_microns or (volume.is_raster and between < 3):
        size = f"{width * across / 1000:.3g} mm wide and {height * depth / 1000:.3g} mm deep"
        apart = f", and {between:g} microns apart" if volume.is_raster else ""
        raise Unreadable(f"by its spacing, B-scans are {size}{apart}: spacings are in microns")
    gaps = np.diff(volume.positions_um)
    if gaps.max(initial=0) > _WIDEST_GAP_UM:
        one, other = volume.stack.numbers[gaps.argmax() :][:2]
        raise Unreadable(
            f"B-scans {one} and {other} are neighbours, and {gaps.max() / 1000:.3g} mm apart: "
            "look for a stray file, or correct the spacing"
        )
    if gaps.sum() > _WIDEST_UM:
        raise Unreadable(f"by its spacing, it is {gaps.sum() / 1000:.3g} mm long, which no scan of a retina is")


def _check_alike(pages: list[np.ndarray], numbers: np.ndarray) -> None:
    distinct, counts = np.unique(numbers, return_counts=True)
    if counts.max() > 1:
        raise Unreadable(f"two files are both B-scan {distinct[counts.argmax()]}")
    if odd := next((at for at, page in enumerate(pages) if page.shape != pages[0].shape), None):
        sizes = (f"{numbers[at]} is {pages[at].shape[1]} by {pages[at].shape[0]}" for at in (0, odd))
        raise Unreadable(f"its B-scans differ in size: {' and '.join(sizes)}")


def _reordered(pages: Pages, order: np.ndarray) -> Pages:
    return replace(
        pages,
        pixels=[pages.pixels[at] for at in order],
        surfaces=None if pages.surfaces is None else pages.surfaces[:, order],
        starts=None if pages.starts is None else pages.starts[order],
        directions=None if pages.directions is None else pages.directions[order],
    )


def _read_pages(files: Files, source: Source) -> Pages:
    first, *rest = source.locations
    if source.numbers is not None:
        return _read_series(files, source.locations, source.is_outline)
    data = _read(files, first)
    if not first.lower().endswith(heidelberg_xml.SUFFIX):
        return _decode(first, data, source.is_outline, *(_read(files, location) for location in rest))
    pages = _read_series(files, rest, source.is_outline)
    with decoding(first):
        return heidelberg_xml.read_index(data)[source.part].describe(pages)


def _read_series(files: Files, locations: list[str], is_outline: bool) -> Pages:
    """A B-scan from each file."""
    parts = []
    voxels = 0
    for location in locations:
        parts.append(_decode(location, _read(files, location), is_outline))
        voxels += parts[-1].pixels[0].size
        check_size(voxels)
        if len(parts[-1].pixels) > 1:
            raise Unreadable(f"{PurePosixPath(location).name} holds several B-scans, and should hold one")
    return replace(
        parts[0],
        pixels=[part.pixels[0] for part in parts],
        starts=_joined([part.starts for part in parts]),
        directions=_joined([part.directions for part in parts]),
        is_raster=all(part.is_raster for part in parts),
    )


def _joined(arrays: list[np.ndarray | None]) -> np.ndarray | None:
    present = [array for array in arrays if array is not None]
    is_complete = len(present) == len(arrays) and len({array.shape for array in present}) == 1
    return np.concatenate(present) if is_complete else None


def _read(files: Files, location: str) -> bytes:
    try:
        return files.read(location)
    except Unreadable as error:
        raise Unreadable(f"{PurePosixPath(location).name}: {error}") from None


def _decode(location: str, data: bytes, is_outline: bool, voxels: bytes = b"") -> Pages:
    """`voxels` are those of the file that a MetaImage header names."""
    name = PurePosixPath(location.lower())
    with decoding(location):
        if is_dicom(data):
            return dicom.read_dicom(data, is_outline)
        if name.suffix in _DEVICES:
            return _DEVICES[name.suffix](data)
        if name.suffix == zeiss.SUFFIX:
            return zeiss.read_cube(data, name.name)
        if name.suffix in research.METAIMAGE_SUFFIXES:
            return research.read_metaimage(data, voxels)
        if name.name.endswith(research.NIFTI_SUFFIXES):
            return research.read_nifti(data, name.name)
        return pictures.read_pictures(data, is_outline)
