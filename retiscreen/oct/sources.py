"""Where a scan's files are, and what is said of a file that is in none."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from retiscreen.oct.formats import dicom, pictures, research, zeiss

ALWAYS_WHOLE = (".vol", ".e2e", ".fda", *research.NIFTI_SUFFIXES)
"""The suffixes of files that are each a scan by themselves."""
SUFFIXES = (*pictures.TIFF_SUFFIXES, *dicom.SUFFIXES, *research.METAIMAGE_SUFFIXES, zeiss.SUFFIX, *ALWAYS_WHOLE)
"""Of files that can hold a whole volume."""


@dataclass(frozen=True)
class Source:
    name: str
    """Its path below the folder that was searched, without a suffix."""
    locations: list[str]
    """One file, a file for each B-scan, or an index and then the files that it names."""
    numbers: list[int] | None = None
    """With a file for each B-scan: their numbers. It is empty if only their positions can give an order."""
    part: int = 0
    """Which of its index's series it is."""
    fault: str = ""
    """Why it cannot be read, if that is already known."""
    is_outline: bool = False


class Other(NamedTuple):
    """A file that is in no scan."""

    name: str
    location: str
    status: Literal["set_aside", "unreadable"]
    """`unreadable` if it may hold a scan."""
    reason: str


@dataclass
class Contents:
    sources: list[Source] = field(default_factory=list)
    others: list[Other] = field(default_factory=list)


def without_suffix(name: str) -> str:
    return next((name[: -len(suffix)] for suffix in SUFFIXES if name.lower().endswith(suffix)), name)
