"""The real OCT scans of two makers, with reports derived from their masks."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from retiscreen.oct.clinical_reports import REGIONS, Statement, read_reports
from retiscreen.oct.scan import BScan, to_bscans
from retiscreen.oct.settings import PrepareSettings, Vocabulary
from retiscreen.oct.volumes import Stack, Volume

FINDINGS = ("cyst", "other_fluid")
"""Duke's one kind counts as the first. The second is subretinal or diffuse."""
SETTINGS = PrepareSettings(vocabulary=Vocabulary(findings={"cyst": [], "other_fluid": ["subretinal fluid"]}))
_DUKE_UM = 123, 3.87, 11.4  # within the ranges that Chiu et al. (2015) give for these scans
_CIRRUS_UM = 0, 4.8, 9.5  # not recorded: a frame of 2 by 6 mm
_SMALLEST_UM2 = 2000
_WORDS = {"near": "near the fovea", "far": "far from the fovea"}


@dataclass
class Eye:
    """A Duke volume, or the single B-scans of one Cirrus visit."""

    maker: str
    name: str
    volume: Volume
    truth: np.ndarray
    has_cyst_outlines: np.ndarray
    """(N,): where not, its report and mask name no cyst, and only the other kind is scored."""
    in_design: bool
    """Whether it is of the half on which choices were made."""

    @cached_property
    def bscans(self) -> list[BScan]:
        return to_bscans(self.volume, SETTINGS.grid)

    def report(self, whole: bool) -> list[Statement]:
        """A row for each finding and region of each B-scan. With `whole`, one for each finding and distance instead,
        which lists the layers of all the B-scans."""
        rows = pd.DataFrame(self._rows(), columns=["bscan", "finding", "layer", "zone"])
        if whole:
            wet = rows[rows["finding"] != "none"]
            rows = (wet if len(wet) else rows).groupby(["finding", "zone"], as_index=False)["layer"].agg(", ".join)
        rows = rows.assign(volume="eye", where=rows["layer"] + ", " + rows["zone"]).drop(columns=["layer", "zone"])
        return read_reports(rows.to_csv(index=False).encode(), self.name, SETTINGS.vocabulary)["eye"]

    def _rows(self) -> Iterator[tuple[int, str, str, str]]:
        """A region is named if it holds 2,000 square microns of the finding, or more of it than any other does."""
        for number, bscan, truth in zip(self.volume.stack.numbers, self.bscans, self.truth, strict=True):
            regions = bscan.band(range(len(bscan.image)), SETTINGS.grid.near_mm).regions
            regions = cv2.resize(regions, truth.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
            if not truth.any():
                yield number, "none", "", ""
            for value, finding in enumerate(FINDINGS, 1):
                pixels = np.bincount(regions[(truth == value) & (regions >= 0)], minlength=len(REGIONS))
                areas = pixels * np.prod(self.volume.spacing[1:])
                for region in np.flatnonzero((areas >= min(_SMALLEST_UM2, areas.max())) & (areas > 0)):
                    layer, zone = REGIONS[region].split("_")
                    yield number, finding, f"layer {layer[-1]}", _WORDS[zone]


def read_eyes(data: Path) -> list[Eye]:
    """From the folders `oct` and `oct-cirrus`. The design half is Duke's first five volumes and every second visit."""
    return [*_duke(data / "oct"), *_cirrus(data / "oct-cirrus")]


def _duke(folder: Path) -> Iterator[Eye]:
    for at, (name, rows) in enumerate(pd.read_csv(folder / "index.csv").groupby("volume")):
        files = [sorted((folder / part / str(name)).iterdir(), key=_number) for part in ("bscans", "fluid")]
        stack = Stack(_pages(files[0]), np.array([_number(file) for file in files[0]]))
        volume = Volume(stack, _DUKE_UM, (rows["fovea_bscan"].iloc[0], (stack.pixels.shape[2] - 1) / 2))
        truth = (_pages(files[1]) > 0).astype(np.uint8)
        yield Eye("Duke", str(name), volume, truth, np.ones(len(rows), bool), in_design=at < 5)


def _cirrus(folder: Path) -> Iterator[Eye]:
    for at, (visit, rows) in enumerate(pd.read_csv(folder / "index.csv").groupby("visit")):
        pixels = _pages([folder / f"bscans/{scan}.jpg" for scan in rows["scan"]])
        volume = Volume(
            Stack(pixels, np.arange(len(rows)) + 1, is_raster=False), _CIRRUS_UM, (0, (pixels.shape[2] - 1) / 2)
        )
        truth = np.uint8(2) * (_pages([folder / f"other_fluid/{scan}.png" for scan in rows["scan"]]) > 0)
        outlined = rows["cyst_px"].notna().to_numpy()
        for page, scan in zip(np.flatnonzero(outlined), rows["scan"][outlined], strict=True):
            truth[page][_pages([folder / f"cyst/{scan}.png"])[0] > 0] = 1
        yield Eye("Cirrus", f"v{visit:02}", volume, truth, outlined, in_design=at % 2 == 0)


def _pages(files: list[Path]) -> np.ndarray:
    return np.stack([np.asarray(cv2.imread(str(file), cv2.IMREAD_GRAYSCALE)) for file in files])


def _number(file: Path) -> int:
    return int(file.stem.removeprefix("b"))
