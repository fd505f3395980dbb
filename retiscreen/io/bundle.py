"""A trained model on disk: safetensors weights, and a JSON file with all else that scoring needs."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from retiscreen.errors import RetiscreenError

FORMAT = 1
WEIGHTS, DESCRIPTION = "model.safetensors", "model.json"


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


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

    @staticmethod
    def load(folder: Path, kind: type[D]) -> "Bundle[D]":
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
