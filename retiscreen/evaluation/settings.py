"""Settings for calibrating, evaluating and promoting a model."""

from typing import Annotated

from pydantic import Field

from retiscreen.io.settings import Place, Section, Share, Whole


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


class PromoteSettings(Section):
    store: Place | None = None
    """An s3://bucket/prefix or a folder for versions. By default `models` under export_masks.url, or else store/."""
    min_auroc: Share = 0.75
    """On validation. While it is over 0.5, the 95% interval must also leave out chance."""
    min_sensitivity: Share = 0.85
    """On validation, at the default operating point."""
    min_specificity: Share = 0.3
    """Likewise."""
    tolerance: Share = 0
    """How far behind the champion a model may be."""
    allow_collapsed: bool = False
    """Promote a model whose activation map has collapsed."""
