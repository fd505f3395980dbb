"""A model that is up for promotion, with the validation images that it is judged on."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from retiscreen.data.crop_set import CropSet
from retiscreen.evaluation import gate
from retiscreen.evaluation.card import with_promotion
from retiscreen.evaluation.drift import reference_of
from retiscreen.evaluation.figures import Split
from retiscreen.evaluation.known_images import of_known_patients, without_trained
from retiscreen.evaluation.reference import Reference
from retiscreen.evaluation.scores import Scores
from retiscreen.evaluation.settings import PromoteSettings
from retiscreen.evaluation.summary import as_screened, compare, with_decisions
from retiscreen.io.bundle import CARD, Bundle
from retiscreen.io.files import Files
from retiscreen.prediction.description import Description
from retiscreen.prediction.reader import Reader
from retiscreen.promotion.candidate import RESAMPLES, Comparison
from retiscreen.promotion.rules import Gaps, behind


@dataclass(frozen=True)
class ScreeningCandidate:
    bundle: Bundle[Description]
    card: bytes
    validation: CropSet
    scores: Scores
    figures: Split
    settings: PromoteSettings
    storage: Files
    scratch: Path

    def below_floors(self) -> list[str]:
        return gate.below_floors(self.figures, self.bundle.description, self.settings)

    def against(self, champion: Bundle[Description]) -> Comparison:
        """The champion sees the images cropped to its own size."""
        size = self.bundle.description.preprocessing.size
        with cropped_for(champion, self._graded, size, self.storage, self.scratch) as crops:
            crops = crops.where(~of_known_patients(crops.rows, champion.description.trained_on))
            theirs = _decided(champion, crops, Scores.of(Reader(champion), crops))
        gaps = Gaps.of(compare(self._decided, theirs, RESAMPLES))
        reasons = behind(gaps, self.settings)
        # A champion with no gate passes what it cannot see, and must not keep its place by that.
        if champion.description.gate and not reasons:
            screened = compare(as_screened(self._decided), as_screened(theirs), RESAMPLES)
            reasons = gate.behind_as_screened(screened, self.settings)
        return Comparison(gaps, reasons)

    def files(self, replaced: str | None) -> dict[str, bytes]:
        return self.bundle.files() | {CARD: with_promotion(self.card, replaced)}

    def reference(self) -> Reference:
        return reference_of(self._decided, self.figures.auroc or 0)

    @cached_property
    def _graded(self) -> CropSet:
        crops = without_trained(self.validation, self.bundle.description)
        return crops.where(crops.rows["status"] != "excluded")

    @cached_property
    def _decided(self) -> pd.DataFrame:
        return _decided(self.bundle, self._graded, self.scores)


@contextmanager
def cropped_for(
    model: Bundle[Description], crops: CropSet, size: int, files: Files, scratch: Path
) -> Iterator[CropSet]:
    """`crops`, which are of `size`, at the size that another model takes."""
    wanted = model.description.preprocessing.size
    if wanted == size:
        yield crops
        return
    with TemporaryDirectory(dir=scratch) as folder:
        yield crops.at_size(wanted, files, Path(folder))


def _decided(bundle: Bundle[Description], crops: CropSet, scores: Scores) -> pd.DataFrame:
    assert bundle.description.decisions is not None
    return with_decisions(scores.beside(crops.rows), bundle.description.decisions)
