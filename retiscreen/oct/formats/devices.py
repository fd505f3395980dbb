"""The files that eyepy reads: Heidelberg's .vol and .e2e, and Topcon's .fda."""

from typing import Any

import numpy as np

from retiscreen.errors import Unreadable
from retiscreen.oct.formats.pages import NO_SPACING, Pages, in_microns, on_disk

_LINE, _CIRCLE, _STAR = 1, 2, 5  # scan patterns


def read_vol(data: bytes) -> Pages:
    """From eyepy's parse of the file, since its volumes cannot hold a circle or a star."""
    from eyepy.core.utils import from_vol_intensity
    from eyepy.io import HeVolReader

    with on_disk({"scan.vol": data}) as path:
        reader = HeVolReader(path)
    file = reader.parsed_file
    pixels = [from_vol_intensity(bscan.data.copy()) for bscan in file.bscans]
    starts = 1000 * np.array([(bscan.start_x, bscan.start_y) for bscan in file.bscans])
    ends = 1000 * np.array([(bscan.end_x, bscan.end_y) for bscan in file.bscans])
    layers = reader.layers  # ILM and BM come first
    spacing = in_microns(file.distance, file.scale_y, file.scale_x)
    is_raster = file.scan_pattern not in (_LINE, _CIRCLE, _STAR)
    return Pages(pixels, spacing, layers[:2] if len(layers) > 1 else None, starts, ends - starts, is_raster)


def read_e2e(data: bytes) -> Pages:
    from eyepy.io import HeE2eReader

    with on_disk({"scan.e2e": data}) as path, HeE2eReader(path) as reader:
        scans = reader.volumes  # without circles and stars
    volumes = [scan for scan in scans if len(scan) > 1] or scans
    if len(volumes) != 1:
        raise Unreadable(f"it holds {len(volumes)} volumes or lines: export each as .vol or XML")
    return _pages(volumes[0])


def read_fda(data: bytes) -> Pages:
    import eyepy

    with on_disk({"scan.fda": data}) as path:
        return _pages(eyepy.import_topcon_fda(path))


def _pages(volume: Any) -> Pages:
    # eyepy finds no scale in an E2E file.
    spacing = in_microns(volume.scale_z, volume.scale_y, volume.scale_x) if volume.scale_unit == "mm" else NO_SPACING
    bottom = next((name for name in ("BM", "RPE") if name in volume.layers), None)
    if bottom is None or "ILM" not in volume.layers:
        return Pages(list(volume.data), spacing)
    return Pages(list(volume.data), spacing, np.stack([volume.layers[name].data for name in ("ILM", bottom)]))
