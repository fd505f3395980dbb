"""Scoring volumes: a row of predictions.csv with each one's fluid, and its mask and overlay."""

import io
from collections.abc import Iterator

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
from retiscreen.oct.predictor import OctPredictor
from retiscreen.oct.volumes import Source, read_volume
from retiscreen.progress import track
from retiscreen.reporting.pictures import encoded

Scan = tuple[Source, Details]
_MOST_UNGRADABLE = 0.25  # of a volume's B-scans


class VolumeJob(ScoringJob[Scan]):
    pictures = {"mask": ".tif", "overlay": ".jpg"}
    released_header = r"volume,status,reason,bscans,(\w+_mm3,)+mask,overlay"

    def __init__(
        self,
        predictor: OctPredictor,
        scans: list[Scan],
        files: Files,
        spacing_um: list[float] | None,
        code_version: str,
    ) -> None:
        self._predictor = predictor
        self._scans = scans
        self._files = files
        self._spacing_um = spacing_um
        self._version = f"{predictor.bundle.checksum} {spacing_um} {code_version}"
        findings = predictor.description.findings
        by_region = [f"{finding}_{region}" for finding in findings for region in REGIONS]
        self._amounts = [f"{name}_mm3" for name in (*findings, *by_region)]
        self.columns = ["volume", "status", "reason", "bscans", *self._amounts, *self.pictures]
        self.model_version = predictor.bundle.version

    def tasks(self) -> list[Task[Scan]]:
        return [
            self.task(scan, _stem(scan[0]), f"{self._version} {scan} {versions_of(scan[0].locations, self._files)}")
            for scan in self._scans
        ]

    def outcomes(self, items: list[Scan]) -> Iterator[Outcome]:
        return track((self._outcome(*scan) for scan in items), len(items), "Scoring")

    def _outcome(self, source: Source, details: Details) -> Outcome:
        try:
            volume = read_volume(self._files, source, details, self._spacing_um)
        except Unreadable as error:
            return Outcome({"volume": source.name, "status": "unreadable", "reason": str(error)})
        fluid = self._predictor.predict(volume)
        numbers = volume.stack.numbers
        lost = numbers[~fluid.gradable]
        reason = f"no retina found in B-scans {' '.join(map(str, lost))}" if len(lost) else ""
        row: Row = {"volume": source.name, "status": "ok", "reason": reason, "bscans": len(numbers)}
        if len(lost) > _MOST_UNGRADABLE * len(numbers):
            return Outcome(row | {"status": "ungradable"})
        by_region = fluid.cubic_mm(volume)
        amounts = np.concatenate([by_region.sum(1), by_region.ravel()])
        row.update(zip(self._amounts, amounts.round(6).tolist(), strict=True))
        overlays = list(map(overlay, volume.stack.pixels, fluid.mask, map(str, numbers)))
        files = {"mask": _tiff(fluid.mask), "overlay": encoded(sheet(overlays), ".jpg")}
        return self.outcome(_stem(source), row, files)


def _stem(source: Source) -> str:
    return Input(source.name, "").unique_stem


def _tiff(pages: np.ndarray) -> bytes:
    first, *rest = map(Image.fromarray, pages)
    file = io.BytesIO()
    first.save(file, "TIFF", save_all=True, append_images=rest, compression="packbits")
    return file.getvalue()
