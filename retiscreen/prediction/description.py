"""What a bundle says of a model for photographs: its network, its crop and how it decides."""

from typing import Any

from pydantic import Field, model_validator

from retiscreen.errors import RetiscreenError
from retiscreen.gradability.record import Gate
from retiscreen.io.bundle import Lineage, ModelDescription, Record
from retiscreen.models.settings import FORMAT_1_ARCHITECTURE, ModelSettings
from retiscreen.prediction.decisions import NO_BETTER_THAN_CHANCE, Decisions


class Preprocessing(Record):
    size: int = Field(ge=32, le=4096)


class ScreeningLineage(Lineage):
    started_from: str | None = None
    """The version of the model that training began with, if it was a whole model."""
    recalibrated_from: str | None = None
    """The version whose weights these are, if a site's photographs have since set the probabilities and thresholds."""


class Description(ModelDescription):
    format: int = 3
    lineage: ScreeningLineage
    architecture: ModelSettings
    preprocessing: Preprocessing
    decisions: Decisions | None = None
    """None until the model is calibrated."""
    gate: Gate | None = None
    """None in format 1, and with too few photographs to fit one. Only the fixed limits of quality then apply."""
    trained_on: str | None = None
    """Digests of the training images: see `retiscreen.evaluation.known_images`. Format 1 has none."""
    calibrated_on: str | None = None
    """Likewise, of the images that its thresholds were fitted to."""

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, record: dict[str, Any]) -> dict[str, Any]:
        if record.get("format") != 1:
            return record
        return record | {"architecture": FORMAT_1_ARCHITECTURE | record["architecture"]}

    @property
    def learned_grades(self) -> bool:
        """False if only the referable logit was trained."""
        return bool(self.lineage.parameters.get("train", {}).get("ordinal", True))

    def require_decisions(self) -> Decisions:
        if self.decisions is None:
            raise RetiscreenError("this model is not calibrated: use the workspace's model/ folder")
        return self.decisions

    def cautions(self) -> list[str]:
        found = super().cautions()
        if self.decisions and not self.gate:
            found.append(
                "This model has no fitted gate, so it refuses only the worst pictures and may pass a blurred one. "
                "`retiscreen calibrate` fits one."
            )
        if self.decisions and self.decisions.calibration.slope <= NO_BETTER_THAN_CHANCE:
            found.append(
                "This model ranked its validation images no better than chance, so its probabilities hardly vary "
                "and its referrals mean nothing."
            )
        if self.decisions and self.decisions.mask_level == 255:
            found.append(
                "This model marks healthy eyes at every level of evidence. Its mask threshold is at the top of the "
                "scale, so do not rely on its masks."
            )
        return found
