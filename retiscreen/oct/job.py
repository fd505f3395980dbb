"""Scoring volumes: a row of predictions.csv with each one's fluid, and its mask and overlay."""

import io
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from retiscreen.errors import Unreadable
from retiscreen.io.files import Files
from retiscreen.io.inputs import Input, versions_of
from retiscreen.io.job import Outcome, Task
from retiscreen.io.journal import Row
from retiscreen.io.predictions import ScoringJob
from retiscreen.oct.clinical_reports import REGIONS
from retiscreen.oct.details import Details
from retiscreen.oct.pictures import overlay, sheet
from retiscreen.oct.predictor import Fluid, OctPredictor
from retiscreen.oct.sources import Other, Source
from retiscreen.oct.volumes import Volume, read_volume
from retiscreen.progress import track
from retiscreen.reporting.pictures import jpeg

Scan = tuple[Source, Details]
_NO_VOLUME = "a line, circle or star has an area of fluid and no volume"


class VolumeJob(ScoringJob[Scan | Other]):
    pictures = {"mask": ".tif", "overlay": ".jpg"}
    released_header = r"volume,status,reason,bscans,(\w+_mm3,)+mask,overlay"

    def __init__(
        self,
        predictor: OctPredictor,
        scans: list[Scan],
        files: Files,
        spacing_um: list[float] | None,
        code_version: str,
        others: Sequence[Other] = (),
    ) -> None:
        """`others` are the input's files that are in no scan. Each gets a row too."""
        self._predictor = predictor
        self._scans = scans
        self._others = others
        self._files = files
        self._spacing_um = spacing_um
        self._version = f"{predictor.bundle.checksum} {spacing_um} {code_version}"
        findings = predictor.description.findings
        by_region = [f"{finding}_{region}" for finding in findings for region in REGIONS]
        self._volumes = [f"{name}_mm3" for name in (*findings, *by_region)]
        self._areas = [f"{finding}_mm2" for finding in findings]
        self.columns = ["volume", "status", "reason", "bscans", *self._volumes, *self.pictures]
        self.columns += ["measured", *self._areas]
        self.model_version = predictor.bundle.version

    def tasks(self) -> list[Task[Scan | Other]]:
        scans = [
            self.task(scan, _stem(scan[0]), f"{self._version} {scan} {versions_of(scan[0].locations, self._files)}")
            for scan in self._scans
        ]
        return scans + [Task(other, f"file {other.location!a}", str(other), ()) for other in self._others]

    def outcomes(self, items: list[Scan | Other]) -> Iterator[Outcome]:
        return track(map(self._outcome, items), len(items), "Scoring")

    def _outcome(self, item: Scan | Other) -> Outcome:
        if isinstance(item, Other):
            return Outcome({"volume": item.name, "status": item.status, "reason": item.reason})
        source, details = item
        try:
            volume = read_volume(self._files, source, details, self._spacing_um)
        except Unreadable as error:
            return Outcome({"volume": source.name, "status": "unreadable", "reason": str(error)})
        fluid = self._predictor.predict(volume)
        stack = volume.stack
        row: Row = {"volume": source.name, "bscans": len(stack.numbers), "measured": round(fluid.measured, 3)}
        if not fluid.has_amounts:
            return Outcome(row | {"status": "ungradable", "reason": fluid.reason})
        reasons = [fluid.reason, "" if volume.is_raster else _NO_VOLUME]
        row |= {"status": "ok", "reason": "; ".join(filter(None, reasons))}
        overlays = list(map(overlay, stack.pixels, fluid.mask, map(_label, stack.numbers, fluid.faults)))
        files = {"mask": _tiff(stack.by_number(fluid.mask)), "overlay": jpeg(sheet(overlays))}
        return self.outcome(_stem(source), row | self._amounts(volume, fluid), files)

    def _amounts(self, volume: Volume, fluid: Fluid) -> Row:
        if volume.is_raster:
            by_region = fluid.cubic_mm(volume)
            columns, amounts = self._volumes, np.concatenate([by_region.sum(1), by_region.ravel()])
        else:
            pixels = np.bincount(fluid.mask.ravel(), minlength=len(self._areas) + 1)[1:] / fluid.gradable.sum()
            columns, amounts = self._areas, pixels * volume.spacing[1] * volume.spacing[2] / 1e6
        return dict(zip(columns, amounts.round(6).tolist(), strict=True))


def _label(number: int, fault: str) -> str:
    """Without its fault, a B-scan that was not measured would look dry."""
    return f"{number}, not measured: {fault}" if fault else str(number)


def _stem(source: Source) -> str:
    return Input(source.name, "").unique_stem


def _tiff(pages: np.ndarray) -> bytes:
    first, *rest = map(Image.fromarray, pages)
    file = io.BytesIO()
    first.save(file, "TIFF", save_all=True, append_images=rest, compression="packbits")
    return file.getvalue()
