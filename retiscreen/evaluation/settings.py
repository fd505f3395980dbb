"""Settings for calibrating, evaluating and promoting a model."""

from typing import Annotated

from pydantic import Field

from retiscreen.io.settings import Place, Section, Share, Whole
from retiscreen.promotion.settings import GateSettings


class CalibrateSettings(Section):
    sensitivity: Annotated[Share, Field(gt=0)] = 0.9
    """What the default operating point reaches on validation."""
    specificity: Annotated[Share, Field(gt=0)] = 0.95
    """What the high-specificity point reaches on validation."""
    healthy_marked: Annotated[Share, Field(lt=1)] = 0.1
    """Share of grade-0 validation eyes in which the mask threshold may mark over 0.1% of the retina."""


class EvaluateSettings(Section):
    lesions: Place | None = None
    """A lesion folder to score the masks on. It is never trained on."""
    resamples: Annotated[Whole, Field(ge=100, le=100_000)] = 2000
    """Bootstrap resamples of the patients."""
    subgroups: list[str] = ["grade", "eye", "table"]
    """Columns whose groups of 10 patients or more go into metrics.json, and so to git."""


class PromoteSettings(GateSettings):
    allow_collapsed: bool = False
    """Promote a model whose activation map has collapsed."""
