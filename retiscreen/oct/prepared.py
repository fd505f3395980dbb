"""The training and validation volumes on the grid, a file each, from which one B-scan can be read alone."""

import hashlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import cv2
import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

from retiscreen.errors import Names
from retiscreen.io.files import Files
from retiscreen.oct.cases import Case, Cases
from retiscreen.oct.plausibility import faults_in_words
from retiscreen.oct.scan import BScan, to_bscans
from retiscreen.oct.volumes import Volume
from retiscreen.parallel import in_order
from retiscreen.progress import log, track

_CASES = "cases.json"


@dataclass(frozen=True)
class Prepared:
    folder: Path
    cases: Cases

    @classmethod
    def make(cls, folder: Path, cases: Cases, files: Files) -> Self:
        """Test volumes are read too, so that a fault in one costs no training."""
        folder.mkdir(parents=True, exist_ok=True)
        prepared = cls(folder, cases)
        for _ in track(
            in_order(partial(prepared._prepare, files), cases.cases), len(cases.cases), "Finding the retina"
        ):
            pass
        (folder / _CASES).write_bytes(cases.to_json())
        return prepared

    @classmethod
    def open(cls, folder: Path) -> Self:
        return cls(folder, Cases.from_json((folder / _CASES).read_bytes()))

    def numbers(self, case: Case) -> list[int]:
        """Of its gradable B-scans."""
        with safe_open(self._path(case), "np") as file:
            return list(file.get_tensor("numbers").tolist())

    def bscan(self, case: Case, at: int, with_truth: bool) -> tuple[BScan, np.ndarray]:
        """And each pixel's finding counted from 1, which is all 0 unless it is asked for."""
        with safe_open(self._path(case), "np") as file:
            bscan = BScan(*(file.get_slice(name)[at] for name in ("image", "surfaces", "offsets")))
            return bscan, file.get_slice("truth")[at] if with_truth else np.zeros(bscan.image.shape, np.uint8)

    def digest(self) -> str:
        digest = hashlib.sha256()
        for case in self.cases.of("train"):
            digest.update(self._path(case).read_bytes() + repr(case.report).encode())
        return digest.hexdigest()[:20]

    def volume_digest(self, case: Case) -> str:
        with safe_open(self._path(case), "np") as file:
            return str(file.metadata()["digest"])

    def write(self, case: Case, volume: Volume, bscans: list[BScan], truth: np.ndarray | None) -> None:
        arrays = {name: np.stack([getattr(b, name) for b in bscans]) for name in ("image", "surfaces", "offsets")}
        if truth is not None:
            size = bscans[0].image.shape[::-1]
            arrays["truth"] = np.stack(
                [cv2.resize(page, size, interpolation=cv2.INTER_NEAREST_EXACT) for page in truth]
            )
        if reason := faults_in_words([bscan.fault for bscan in bscans], volume.stack.numbers):
            log.warning("Volume %s: %s", Names(case.source.name), reason)
        arrays["numbers"] = volume.stack.numbers
        gradable = np.array([bscan.gradable for bscan in bscans])
        kept = {name: values[gradable] for name, values in arrays.items()}
        save_file(kept, self._path(case), {"digest": volume.stack.digest})

    def _prepare(self, files: Files, case: Case) -> None:
        settings = self.cases.settings
        volume, truth = case.read(files, settings.spacing_um, len(settings.vocabulary.findings))
        if case.split != "test":
            self.write(case, volume, to_bscans(volume, settings.grid), truth)

    def _path(self, case: Case) -> Path:
        return self.folder / f"{hashlib.sha256(case.source.name.encode()).hexdigest()[:16]}.safetensors"
