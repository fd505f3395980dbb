"""A folder of predictions: predictions.csv with each volume's fluid, and its mask and overlay."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from retiscreen.errors import Unreadable
from retiscreen.io.files import Files
from retiscreen.io.inputs import Input, versions_of
from retiscreen.io.journal import Row
from retiscreen.io.predictions import fill_folder
from retiscreen.oct.clinical_reports import REGIONS
from retiscreen.oct.details import Details
from retiscreen.oct.pictures import overlay, sheet
from retiscreen.oct.predictor import OctPredictor
from retiscreen.oct.volumes import Source, read_volume
from retiscreen.reporting.pictures import encoded

_PICTURES = {"mask": ".tif", "overlay": ".jpg"}
_MOST_UNGRADABLE = 0.25  # of a volume's B-scans


@dataclass(frozen=True)
class Job:
    predictor: OctPredictor
    files: Files
    spacing_um: list[float] | None
    out: Path

    def write(self, volumes: list[tuple[Source, Details]], code_version: str) -> pd.DataFrame:
        """Score what the folder does not hold yet."""
        by_stem = {Input(source.name, "").unique_stem: (source, details) for source, details in volumes}
        job = f"{self.predictor.bundle.checksum} {self.spacing_um} {code_version}"
        stamps = {
            stem: " ".join(
                [
                    job,
                    repr((source, details)),
                    *versions_of([Input("", place) for place in source.locations], self.files),
                ]
            )
            for stem, (source, details) in by_stem.items()
        }
        columns = ["volume", "status", "reason", "bscans", *self._amounts(), *_PICTURES]
        return fill_folder(
            self.out, stamps, lambda todo: (self._row(stem, *by_stem[stem]) for stem in todo), columns, _PICTURES
        )

    def _amounts(self) -> list[str]:
        findings = self.predictor.description.findings
        return [
            f"{name}_mm3"
            for name in (*findings, *(f"{finding}_{region}" for finding in findings for region in REGIONS))
        ]

    def _row(self, stem: str, source: Source, details: Details) -> Row:
        try:
            volume = read_volume(self.files, source, details, self.spacing_um)
        except Unreadable as error:
            return {"volume": source.name, "status": "unreadable", "reason": str(error)}
        fluid, numbers = self.predictor.predict(volume), volume.stack.numbers
        lost = numbers[~fluid.gradable]
        reason = f"no retina found in B-scans {' '.join(map(str, lost))}" if len(lost) else ""
        row = {"volume": source.name, "status": "ok", "reason": reason, "bscans": str(len(numbers))}
        if len(lost) > _MOST_UNGRADABLE * len(numbers):
            return row | {"status": "ungradable"}
        paths = {kind: f"{kind}s/{stem}{suffix}" for kind, suffix in _PICTURES.items()}
        first, *rest = map(Image.fromarray, fluid.mask)
        first.save(self.out / paths["mask"], save_all=True, append_images=rest, compression="packbits")
        pictures = list(map(overlay, volume.stack.pixels, fluid.mask, map(str, numbers)))
        (self.out / paths["overlay"]).write_bytes(encoded(sheet(pictures), ".jpg"))
        amounts = fluid.cubic_mm(volume)
        return row | dict(zip(self._amounts(), np.r_[amounts.sum(1), amounts.ravel()].round(6), strict=True)) | paths
