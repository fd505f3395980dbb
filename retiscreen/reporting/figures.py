"""Sets of figures, as they stand in metrics.json."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

from pydantic import BaseModel

_DIGITS = 6
Figure = float | None
"""None where the data cannot give one."""


class Figures(BaseModel):
    intervals: dict[str, tuple[float, float]] = {}
    """Of 95%, by the figure's name."""

    @classmethod
    def rounded(cls, point: Mapping[Any, float], intervals: Mapping[str, Sequence[float]], **counts: object) -> Self:
        known = {name: round(float(value), _DIGITS) for name, value in point.items() if not math.isnan(value)}
        ranges = {name: [round(float(end), _DIGITS) for end in intervals[name]] for name in known if name in intervals}
        return cls.model_validate(dict.fromkeys(point) | known | counts | {"intervals": ranges})

    def get(self, name: str) -> Figure:
        figure: Figure = getattr(self, name)
        return figure


class Classification(Figures):
    images: int = 0
    referable: int = 0
    patients: int = 0
    auroc: Figure = None
    auprc: Figure = None
    accuracy: Figure = None
    f1: Figure = None
    sensitivity: Figure = None
    specificity: Figure = None
    ppv: Figure = None
    npv: Figure = None
    brier: Figure = None
    calibration_error: Figure = None
