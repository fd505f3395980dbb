"""The one predictor behind evaluation, export and `predict`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from retiscreen.errors import RetiscreenError, Unreadable
from retiscreen.fundus.crop import Crop, crop_file
from retiscreen.fundus.decode import Photograph
from retiscreen.io.bundle import Bundle
from retiscreen.io.files import Files
from retiscreen.io.inputs import Input, find_inputs
from retiscreen.prediction.description import Description
from retiscreen.prediction.reader import Reader, Reading, map_single_threaded


@dataclass(frozen=True)
class Finding:
    """What the model says of one gradable photograph."""

    probability: float
    referable: bool
    crop: Crop
    photograph: Photograph
    evidence: np.ndarray
    """(S, S) uint8 over the crop, on one scale for all images."""
    mask_level: int

    @property
    def lesion_fraction(self) -> float:
        """The share of the retina in the mask."""
        retina = self.crop.geometry.retina_area(len(self.evidence))
        return self.referable * int(np.count_nonzero(self.evidence >= self.mask_level)) / retina

    def heatmap(self) -> np.ndarray:
        """The evidence over the whole frame, at the model's resolution."""
        geometry = self.crop.geometry
        return geometry.to_frame(self.evidence, geometry.frame_size(len(self.evidence)))

    def mask(self, frame: tuple[int, int] | None = None) -> np.ndarray:
        """0 or 255 at the photograph's size, or at another (width, height). Empty unless the eye is referable."""
        geometry = self.crop.geometry
        frame = frame or (geometry.width, geometry.height)
        if not self.referable:
            return np.zeros(frame[::-1], np.uint8)
        return (geometry.to_frame(self.evidence, frame) >= self.mask_level).view(np.uint8) * np.uint8(255)


@dataclass(frozen=True)
class Prediction:
    image: str
    status: str
    """`ok`, `ungradable` or `unreadable`."""
    reason: str = ""
    finding: Finding | None = None
    """None unless the status is `ok`, so that an ungraded eye cannot be mistaken for a healthy one."""


class Predictor:
    def __init__(self, bundle: Bundle[Description], high_specificity: bool = False) -> None:
        if bundle.description.decisions is None:
            raise RetiscreenError("this model is not calibrated: use the workspace's model/ folder")
        self.bundle = bundle
        self.decisions = bundle.description.decisions
        self.threshold = (self.decisions.high_specificity if high_specificity else self.decisions.default).threshold
        self.size = bundle.description.preprocessing.size
        self.reader = Reader(bundle)

    @classmethod
    def load(cls, folder: Path | str, high_specificity: bool = False) -> Self:
        return cls(Bundle.load(Path(folder), Description), high_specificity)

    def predict(self, *inputs: str | Path, files: Files | None = None) -> Iterator[Prediction]:
        """A prediction for every file in these files and folders, as each is ready."""
        files = files or Files()
        return map_single_threaded(partial(self.predict_one, files), find_inputs(files, inputs))

    def decide(self, reading: Reading) -> tuple[float, bool]:
        """The probability of referable disease, and whether to refer."""
        probability = float(self.decisions.calibration.probability(reading.logit))
        return probability, probability >= self.threshold

    def predict_one(self, files: Files, item: Input) -> Prediction:
        try:
            crop, photograph = crop_file(files.read(item.location), self.size)
        except Unreadable as error:
            return Prediction(item.image, "unreadable", str(error))
        if crop.refusal:
            return Prediction(item.image, crop.status, crop.refusal)
        reading = self.reader.read(crop)
        finding = Finding(*self.decide(reading), crop, photograph, reading.evidence, self.decisions.mask_level)
        return Prediction(item.image, "ok", finding=finding)
