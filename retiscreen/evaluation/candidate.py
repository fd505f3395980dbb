"""A model that is up for promotion, with the validation images that it is judged on."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from retiscreen.data.crop_set import CropSet
from retiscreen.evaluation import gate
from retiscreen.evaluation.drift import reference_of
from retiscreen.evaluation.figures import Split
from retiscreen.evaluation.reference import Reference
from retiscreen.evaluation.scores import Scores
from retiscreen.evaluation.settings import PromoteSettings
from retiscreen.evaluation.summary import as_screened, compare, with_decisions
from retiscreen.evaluation.trained_on import of_trained_patients
from retiscreen.io.bundle import Bundle
from retiscreen.io.files import Files
from retiscreen.prediction.description import Description
from retiscreen.prediction.reader import Reader

_RESAMPLES = 2000


@dataclass(frozen=True)
class Candidate:
    bundle: Bundle[Description]
    validation: CropSet
    scores: Scores
    figures: Split

    def below_floors(self, settings: PromoteSettings) -> list[str]:
        return gate.below_floors(self.figures, self.bundle.description, settings)

    def behind(
        self, champion: Bundle[Description], settings: PromoteSettings, files: Files, scratch: Path
    ) -> list[str]:
        """On the patients that the champion was not trained on. It sees them cropped to its own size."""
        crops = self._graded
        size = champion.description.preprocessing.size
        with TemporaryDirectory(dir=scratch) as folder:
            if size != self.bundle.description.preprocessing.size:
                crops = crops.at_size(size, files, Path(folder))
            crops = crops.where(~of_trained_patients(crops.rows, champion.description))
            theirs = _decided(champion, crops, Scores.of(Reader(champion), crops))
        reasons = gate.behind(compare(self._decided, theirs, _RESAMPLES), settings)
        # A champion with no gate passes what it cannot see, and must not keep its place by that.
        if champion.description.gate and not reasons:
            gaps = compare(as_screened(self._decided), as_screened(theirs), _RESAMPLES)
            reasons = gate.behind_as_screened(gaps, settings)
        return reasons

    def reference(self) -> Reference:
        return reference_of(self._decided, self.figures.auroc or 0)

    @cached_property
    def _graded(self) -> CropSet:
        return self.validation.where(self.validation.rows["status"] != "excluded")

    @cached_property
    def _decided(self) -> pd.DataFrame:
        return _decided(self.bundle, self._graded, self.scores)


def _decided(bundle: Bundle[Description], crops: CropSet, scores: Scores) -> pd.DataFrame:
    assert bundle.description.decisions is not None
    return with_decisions(scores.beside(crops.rows), bundle.description.decisions)
