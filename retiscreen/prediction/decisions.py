"""What turns the network's output into probabilities, referrals and masks. All of it is fitted on validation images."""

from typing import Any, Self

import numpy as np
from pydantic import Field

from retiscreen.io.bundle import Record

GRADE_COLUMNS = [f"p_grade{grade}" for grade in range(5)]
NO_BETTER_THAN_CHANCE = 1e-3
"""The slope of a calibration whose fit came out flat or reversed."""


def _sigmoid(logit: Any) -> Any:
    return np.exp(-np.logaddexp(0, -np.asarray(logit, float)))


class Calibration(Record):
    slope: float = Field(gt=0)
    intercept: float

    def probability(self, logit: Any) -> Any:
        return _sigmoid(self.slope * logit + self.intercept)


class OperatingPoint(Record):
    """An eye is referred when its probability is `threshold` or more."""

    threshold: float = Field(ge=0, le=1)
    val_sensitivity: float | None = None
    """None if there were too few patients for their figures to travel with the model. Likewise `val_specificity`."""
    val_specificity: float | None = None


class BothEyes(Record):
    """A probability for one eye from its own logit and the fellow eye's."""

    own: float
    fellow: float
    intercept: float
    threshold: float

    def probability(self, own: Any, fellow: Any) -> Any:
        return _sigmoid(self.own * own + self.fellow * fellow + self.intercept)


class GradeStep(Calibration):
    logit: int = Field(ge=0, le=3)
    """Which of the network's four logits it reads."""


class GradeCalibration(Record):
    """Shares the probability of referable disease among grades 2 to 4, and the rest between 0 and 1."""

    mild: GradeStep
    """Grade 1, among eyes that are not referable."""
    severe: GradeStep
    """Grade 3 or more, among referable eyes."""
    proliferative: GradeStep
    """Grade 4, among those."""

    @property
    def steps(self) -> tuple[GradeStep, ...]:
        return self.mild, self.severe, self.proliferative

    def probabilities(self, referable: Any, grade_logits: np.ndarray) -> np.ndarray:
        """(..., 5), from the probability of referable disease and logits (..., 4)."""
        shares = (step.probability(grade_logits[..., step.logit].astype(float)) for step in self.steps)
        return np.stack(split_among_grades(referable, *shares), -1)


def split_among_grades(referable: Any, mild: Any, severe: Any, proliferative: Any) -> list[Any]:
    """For arrays or tensors."""
    return [
        (1 - referable) * (1 - mild),
        (1 - referable) * mild,
        referable * (1 - severe),
        referable * severe * (1 - proliferative),
        referable * severe * proliferative,
    ]


def median_grade(probabilities: Any) -> Any:
    """The lowest grade at which the probabilities (..., 5) add up to more than a half. For arrays or tensors."""
    return (probabilities.cumsum(-1) <= 0.5).sum(-1)


class Decisions(Record):
    calibration: Calibration
    default: OperatingPoint
    high_specificity: OperatingPoint
    mask_level: int = Field(ge=1, le=255)
    """The heatmap value from which a pixel is in the mask."""
    both_eyes: BothEyes | None
    grades: GradeCalibration | None = None
    """None in format 1, and where the labels gave no grades."""
    faintest_level: int | None = None
    """A referred eye with nothing at `mask_level` shows its strongest evidence, down to this. None in format 1."""
    patients: OperatingPoint | None = None
    """For the highest probability among a patient's photographs. None in format 1, or with too few patients."""

    @property
    def plain_from(self) -> float:
        """The probability from which disease counts as plain, even in a poor picture."""
        return self.high_specificity.threshold

    def patient_threshold(self, high_specificity: bool = False) -> float:
        for_patients = (self.patients or self.default).threshold
        return max(for_patients, self.high_specificity.threshold) if high_specificity else for_patients

    def without_figures(self) -> Self:
        points = (name for name, value in self if isinstance(value, OperatingPoint))
        return self.model_copy(
            update={name: OperatingPoint(threshold=getattr(self, name).threshold) for name in points}
        )

    def mask_level_of(self, evidence: np.ndarray) -> int:
        """For one referred eye."""
        peak = int(evidence.max())
        if self.faintest_level is None or peak >= self.mask_level:
            return self.mask_level
        return max(self.faintest_level, peak // 2)
