"""From where a file says that its B-scans lie to their order and distances."""

import numpy as np

from retiscreen.errors import Unreadable
from retiscreen.oct.formats.pages import Pages

_PARALLEL = np.cos(np.radians(1.5))  # the lines of the finest star are 3.75 degrees apart
_SAME_PLACE_UM = 1
_OFF_LINE = 0.1  # of a raster's length


def is_raster(pages: Pages) -> bool:
    """Whether they lie side by side, and so sample a volume. Without positions, several B-scans are taken to."""
    if len(pages.pixels) < 2 or not pages.is_raster:
        return False
    directions = _directions(pages)
    if directions is not None:
        return bool((np.abs(directions @ directions[0]) > _PARALLEL).all())
    if pages.starts is None:
        return True
    spread = np.linalg.svd(pages.starts - pages.starts.mean(0), compute_uv=False)
    return bool(spread[1] <= _OFF_LINE * spread[0])


def offsets_um(pages: Pages) -> np.ndarray | None:
    """Each B-scan's distance from one end of a raster: the end that is stored first. None if the file does not say."""
    if pages.starts is None:
        return None
    starts = pages.starts - pages.starts.mean(0)
    directions = _directions(pages)
    if directions is not None:  # A shift along a B-scan is no distance between two.
        starts = starts - np.outer(starts @ directions[0], directions[0])
    offsets: np.ndarray = starts @ np.linalg.svd(starts, full_matrices=False).Vh[0]
    if np.ptp(offsets) < _SAME_PLACE_UM:  # Converters fill in the same position for all.
        return None
    if np.diff(np.sort(offsets)).min() < _SAME_PLACE_UM:
        raise Unreadable("two of its B-scans lie in the same place")
    if offsets.argmin() > offsets.argmax():
        offsets = -offsets
    return offsets - offsets.min()


def _directions(pages: Pages) -> np.ndarray | None:
    if pages.directions is None:
        return None
    lengths = np.linalg.norm(pages.directions, axis=1, keepdims=True)
    return pages.directions / lengths if lengths.all() else None
