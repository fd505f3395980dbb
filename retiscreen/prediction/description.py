"""What a bundle says of a model for photographs: its network, its crop and how it decides."""

from typing import Any

import numpy as np
from pydantic import Field, model_validator

from retiscreen.io.bundle import ModelDescription, Record
from retiscreen.models.settings import FORMAT_1_ARCHITECTURE, ModelSettings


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
    val_sensitivity: float
    val_specificity: float


class BothEyes(Record):
    """A probability for one eye from its own logit and the fellow eye's."""

    own: float
    fellow: float
    intercept: float
    threshold: float

    def probability(self, own: Any, fellow: Any) -> Any:
        return _sigmoid(self.own * own + self.fellow * fellow + self.intercept)


class Decisions(Record):
    calibration: Calibration
    default: OperatingPoint
    high_specificity: OperatingPoint
    mask_level: int = Field(ge=1, le=255)
    """The heatmap value from which a pixel is in the mask."""
    both_eyes: BothEyes | None


class Preprocessing(Record):
    size: int = Field(ge=32, le=4096)


class Description(ModelDescription):
    format: int = 2
    architecture: ModelSettings
    preprocessing: Preprocessing
    decisions: Decisions | None = None
    """None until the model is calibrated."""

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, record: dict[str, Any]) -> dict[str, Any]:
        if record.get("format") != 1:
            return record
        return record | {"architecture": FORMAT_1_ARCHITECTURE | record["architecture"]}
