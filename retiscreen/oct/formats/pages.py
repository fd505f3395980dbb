"""What every reader gives, and what they share."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import numpy as np
from PIL import UnidentifiedImageError

from retiscreen.errors import RetiscreenError, Unreadable

MAX_VOXELS = 2**29
Spacing = tuple[float | None, ...]
"""Microns between B-scans, in depth and across. None where it is not known."""
NO_SPACING = (None, None, None)


@dataclass(frozen=True)
class Pages:
    pixels: list[np.ndarray]
    """In the order in which they are stored."""
    spacing: Spacing = NO_SPACING
    surfaces: np.ndarray | None = None
    """(2, N, W): the device's own top and bottom of the retina in pixels, NaN where it found none."""
    starts: np.ndarray | None = None
    """(N, 2 or 3): where each B-scan begins, in microns."""
    directions: np.ndarray | None = None
    """Likewise, the way in which it runs, as a vector of any length."""
    is_raster: bool = True
    """False if the file itself calls it a line, a circle or a star."""


def check_size(voxels: int) -> None:
    if voxels > MAX_VOXELS:
        raise Unreadable(f"over the limit of {MAX_VOXELS:,} voxels")


def in_microns(*millimetres: float | None) -> Spacing:
    return tuple(1000 * abs(float(length)) if length else None for length in millimetres)


@contextmanager
def decoding(location: str) -> Iterator[None]:
    """Whatever goes wrong with a file's content becomes `Unreadable`, with its name."""
    name = PurePosixPath(location).name
    try:
        yield
    except Unreadable as error:
        raise Unreadable(f"{name}: {error}") from None
    except RetiscreenError:
        raise
    except ImportError as error:
        needs = "eyepy[fda]" if "oct-converter" in str(error) else "the oct extra"
        raise Unreadable(f"{name}: reading it needs {needs}") from None
    except Exception as error:  # Decoders report damage under many types.
        cause = "no image" if isinstance(error, UnidentifiedImageError) else " ".join(str(error).split())[:120]
        raise Unreadable(f"{name} is damaged or cut short ({cause})") from None


@contextmanager
def on_disk(files: Mapping[str, bytes]) -> Iterator[Path]:
    """For libraries that take only a path: the first of these files, in a scratch folder with the others."""
    with TemporaryDirectory() as folder:
        for name, data in files.items():
            Path(folder, name).write_bytes(data)
        yield Path(folder, next(iter(files)))
