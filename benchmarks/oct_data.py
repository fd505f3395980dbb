"""Reports for the Duke DME scans, derived from their masks."""

from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from retiscreen.io.files import Files
from retiscreen.oct.clinical_reports import REGIONS
from retiscreen.oct.details import read_details
from retiscreen.oct.scan import to_bscans
from retiscreen.oct.settings import PrepareSettings, Vocabulary
from retiscreen.oct.volumes import find_masks, find_volumes, read_stack, read_volume

SPACING_UM = [123, 3.87, 11.4]  # within the ranges that Chiu et al. (2015) give for these scans
_SMALLEST_UM2 = 2000
_WORDS = {"near": "near the fovea", "far": "far from the fovea"}


def duke_settings(data: Path, reports: Path) -> PrepareSettings:
    """Writes the reports. A B-scan gets a row for each region with 2,000 square microns of fluid, or else `none`."""
    places = {"volumes": data / "bscans", "masks": data / "fluid", "table": data / "index.csv", "reports": reports}
    vocabulary = Vocabulary(findings={"fluid": []})
    settings = PrepareSettings.model_validate(
        {**{k: str(v) for k, v in places.items()}, "spacing_um": SPACING_UM, "vocabulary": vocabulary}
    )
    files, rows = Files(), []
    details = read_details(files, settings.table)
    for source, outlines in zip(
        find_volumes(files, str(places["volumes"])), find_masks(files, str(places["masks"])), strict=True
    ):
        volume = read_volume(files, source, details[source.name], SPACING_UM)
        for number, bscan, mask in zip(
            volume.stack.numbers, to_bscans(volume, settings.grid), read_stack(files, outlines).pixels, strict=True
        ):
            regions = bscan.band(range(len(bscan.image)), settings.grid.near_mm).regions
            regions = cv2.resize(regions, mask.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
            areas = np.bincount(regions[(mask > 0) & (regions >= 0)], minlength=len(REGIONS)) * np.prod(SPACING_UM[1:])
            named = [region.split("_") for region, area in zip(REGIONS, areas, strict=True) if area >= _SMALLEST_UM2]
            said = [("fluid", f"layer {layer[-1]}, {_WORDS[zone]}") for layer, zone in named] or [("none", "")]
            rows += [(source.name, number, *words) for words in said]
    pd.DataFrame(rows, columns=["volume", "bscan", "finding", "where"]).to_csv(reports, index=False)
    return settings
