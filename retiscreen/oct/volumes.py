"""Finding volumes, and reading each with its spacing and its fovea."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import PurePosixPath

import numpy as np

from retiscreen.errors import RetiscreenError, Unreadable
from retiscreen.io.files import Entry, Files
from retiscreen.io.predictions import is_output_picture
from retiscreen.oct.details import SPACINGS, Details
from retiscreen.oct.formats import DEVICES, PICTURES, STACKS, Pages, check_size, read_pages


@dataclass(frozen=True)
class Source:
    name: str
    """Its path below the folder that was searched, without a suffix."""
    locations: list[str]
    """One file, or a file for each B-scan."""
    is_series: bool = False


@dataclass(frozen=True)
class Stack:
    pixels: np.ndarray
    """(N, H, W)"""
    numbers: np.ndarray
    """What reports call each B-scan. They may have gaps."""
    first: Pages = field(repr=False)


@dataclass(frozen=True)
class Volume:
    stack: Stack
    spacing: tuple[float, float, float]
    """Microns from one B-scan number to the next, in depth and across."""
    fovea: tuple[float, float]
    """B-scan number and column."""


def find_volumes(files: Files, root: str) -> list[Source]:
    by_folder: defaultdict[PurePosixPath, list[Entry]] = defaultdict(list)
    for entry in files.walk(root):
        if entry.name.lower().endswith((*PICTURES, *STACKS, *DEVICES)) and not is_output_picture(entry.location):
            by_folder[PurePosixPath(entry.name).parent].append(entry)
    sources = []
    for folder, entries in by_folder.items():
        stacks = [entry for entry in entries if entry.name.lower().endswith(STACKS)]
        series = [entry for entry in entries if entry.name.lower().endswith(PICTURES)]
        series += stacks if _are_single_pages(files, stacks) else []
        if series:
            name = str(folder) if folder.name else PurePosixPath(root).stem or "volume"
            sources.append(Source(name, [entry.location for entry in series], is_series=True))
        wholes = sorted({*entries} - {*series})
        sources += [Source(str(PurePosixPath(entry.name).with_suffix("")), [entry.location]) for entry in wholes]
    if not sources:
        raise RetiscreenError(f"{root} holds no OCT volumes")
    return sources


def check_names(sources: list[Source]) -> None:
    seen: dict[str, Source] = {}
    for source in sources:
        if (other := seen.setdefault(source.name.lower(), source)) is not source:
            raise RetiscreenError(f"{other.locations[0]} and {source.locations[0]} are both volume {source.name}")


def read_stack(files: Files, source: Source) -> Stack:
    """Or `Unreadable`. A B-scan's number is the last one in its file's name, or its page counted from 1."""
    parts, voxels = [], 0
    for location in source.locations:
        parts.append(read_pages(files.read(location), PurePosixPath(location).name))
        check_size(voxels := voxels + sum(page.size for page in parts[-1].pixels))
    pages = [page for part in parts for page in part.pixels]
    numbers = list(map(_number, parts, source.locations)) if source.is_series else list(range(1, len(pages) + 1))
    if len(numbers) != len(pages):
        raise Unreadable("the folder holds both single B-scans and whole volumes")
    if len(set(numbers)) < len(numbers):
        raise Unreadable(f"two files are both B-scan {max(numbers, key=numbers.count)}")
    if odd := next((at for at, page in enumerate(pages) if page.shape != pages[0].shape), None):
        sizes = (f"{numbers[at]} is {pages[at].shape[1]} by {pages[at].shape[0]}" for at in (0, odd))
        raise Unreadable(f"its B-scans differ in size: {' and '.join(sizes)}")
    order = np.argsort(numbers)
    return Stack(np.stack([pages[at] for at in order]), np.array(numbers)[order], parts[0])


def read_volume(files: Files, source: Source, details: Details, spacing_um: list[float] | None) -> Volume:
    """The table's word goes before the file's. With no fovea given, the scan is taken to be centred on it."""
    stack = read_stack(files, source)
    if details.bscans not in (None, len(stack.numbers)):
        raise Unreadable(f"it has {len(stack.numbers)} B-scans, and the table says {details.bscans:g}")
    choices = zip(details.spacing, stack.first.spacing, spacing_um or [0] * 3, strict=True)
    between, depth, across = spacing = [next(filter(None, choice), 0) for choice in choices]
    if not all(spacing):
        missing = ", ".join(name for name, value in zip(SPACINGS, spacing, strict=True) if not value)
        raise Unreadable(f"its voxel spacing is missing: give {missing} in the volume table, or a default spacing")
    (first, last), (height, width) = stack.numbers[[0, -1]], stack.pixels.shape[1:]
    if not (500 <= height * depth <= 10_000 and 1000 <= width * across <= 30_000 and between >= 3):
        size = f"{width * across / 1000:.3g} mm wide and {height * depth / 1000:.3g} mm deep"
        raise Unreadable(f"by its spacing, B-scans are {size}, and {between:g} microns apart: spacings are in microns")
    bscan = (first + last) / 2 if details.fovea_bscan is None else details.fovea_bscan
    column = (width - 1) / 2 if details.fovea_column is None else details.fovea_column
    return Volume(stack, (between, depth, across), (float(bscan), column))


def _are_single_pages(files: Files, entries: list[Entry]) -> bool:
    for entry in entries:
        try:
            return len(read_pages(files.read(entry.location), entry.name).pixels) == 1
        except Unreadable:
            continue
    return False


def _number(part: Pages, location: str) -> int:
    if part.number is not None:
        return int(part.number)
    if not (found := re.findall(r"\d+", PurePosixPath(location).stem)):
        raise Unreadable(f"{PurePosixPath(location).name} has no B-scan number in its name")
    return int(found[-1])
