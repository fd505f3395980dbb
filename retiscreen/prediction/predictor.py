"""The one predictor behind evaluation, export and `predict`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Self

from retiscreen.errors import Unreadable
from retiscreen.fundus.crop import crop_file
from retiscreen.gradability.verdicts import ruling
from retiscreen.io.bundle import Bundle
from retiscreen.io.files import Files
from retiscreen.io.inputs import Input, find_inputs
from retiscreen.prediction.description import Description
from retiscreen.prediction.finding import Finding, Original, Prediction
from retiscreen.prediction.reader import Reader, ReaderOf, map_single_threaded


class Predictor:
    def __init__(
        self, bundle: Bundle[Description], high_specificity: bool = False, reader_of: ReaderOf = Reader
    ) -> None:
        self.bundle = bundle
        self.decisions = bundle.description.require_decisions()
        self.threshold = (self.decisions.high_specificity if high_specificity else self.decisions.default).threshold
        self.patient_threshold = self.decisions.patient_threshold(high_specificity)
        self.size = bundle.description.preprocessing.size
        self.reader = reader_of(bundle)

    @classmethod
    def load(cls, folder: Path | str, high_specificity: bool = False, reader_of: ReaderOf = Reader) -> Self:
        return cls(Bundle.load(Path(folder), Description), high_specificity, reader_of)

    def predict(self, *inputs: str | Path, files: Files | None = None) -> Iterator[Prediction]:
        """A prediction for every file in these files and folders, as each is ready."""
        files = files or Files()
        return map_single_threaded(partial(self.predict_one, files), find_inputs(files, inputs))

    def predict_one(self, files: Files, item: Input) -> Prediction:
        try:
            data = files.read(item.location)
            crop, photograph = crop_file(data, self.size)
        except Unreadable as error:
            return Prediction(item.image, "unreadable", str(error))
        original = Original(data, photograph, crop.geometry)
        if crop.refusal:
            return Prediction(item.image, crop.status, crop.refusal, original=original)
        finding = Finding(crop, photograph, self.reader.read(crop), self.decisions, self.threshold)
        ruled = ruling(finding.reading.verdict, finding.probability, self.threshold, self.decisions.plain_from)
        return Prediction(item.image, ruled.status, ruled.reason, finding if ruled.has_finding else None, original)
