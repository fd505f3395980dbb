"""A trained model on disk: safetensors weights, and a JSON file with all else that scoring needs."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar, overload

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from retiscreen.errors import RetiscreenError
from retiscreen.settings import ModelSettings

FORMAT = 1
WEIGHTS, DESCRIPTION = "model.safetensors", "model.json"


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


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


class Lineage(Record):
    parameters: dict[str, Any]
    data_hash: str
    """Of the training and validation crops and their grades."""
    images: dict[str, int]
    synthetic: bool
    version: str
    code_hash: str
    curves: list[dict[str, float]]
    collapse: str
    """How the activation map had collapsed when training ended, if it had."""


class Description(Record):
    format: int = FORMAT
    architecture: ModelSettings
    preprocessing: Preprocessing
    lineage: Lineage
    decisions: Decisions | None = None
    """None until the model is calibrated."""


D = TypeVar("D", bound=Record)


@dataclass(frozen=True)
class Bundle(Generic[D]):
    description: D
    weights: bytes

    @cached_property
    def checksum(self) -> str:
        return _checksum(self.description.model_dump(), self.weights)

    @property
    def version(self) -> str:
        return self.checksum[:16]

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / WEIGHTS).write_bytes(self.weights)
        record = self.description.model_dump() | {"checksum": self.checksum}
        (folder / DESCRIPTION).write_text(json.dumps(record, indent=1) + "\n")

    @overload
    @staticmethod
    def load(folder: Path) -> "Bundle[Description]": ...

    @overload
    @staticmethod
    def load(folder: Path, kind: type[D]) -> "Bundle[D]": ...

    @staticmethod
    def load(folder: Path, kind: type[Record] = Description) -> "Bundle[Any]":
        """`kind` describes a model for fundus photographs unless it has a `modality`."""
        for name in (DESCRIPTION, WEIGHTS):
            if not (folder / name).is_file():
                raise RetiscreenError(f"{folder} is not a model bundle: it has no {name}")
        try:
            record = json.loads((folder / DESCRIPTION).read_bytes())
            if record["format"] > FORMAT:
                raise RetiscreenError(
                    f"{folder} has bundle format {record['format']}, newer than this release's {FORMAT}: upgrade"
                )
            stated, weights = record.pop("checksum"), (folder / WEIGHTS).read_bytes()
            if stated != _checksum(record, weights):
                raise RetiscreenError(f"{folder} is damaged: {WEIGHTS} or {DESCRIPTION} has changed since it was saved")
            if ("modality" in record) != ("modality" in kind.model_fields):
                other = "OCT: use `retiscreen oct predict`" if "modality" in record else "fundus photographs"
                raise RetiscreenError(f"{folder} is a model for {other}")
            return Bundle(kind.model_validate(record), weights)
        except (ValidationError, ValueError, KeyError, TypeError):
            raise RetiscreenError(f"{folder} is damaged: {DESCRIPTION} does not describe a model") from None


def _checksum(record: dict[str, Any], weights: bytes) -> str:
    digest = hashlib.sha256(weights)
    digest.update(json.dumps(record, sort_keys=True).encode())
    return digest.hexdigest()
