"""A trained model on disk: safetensors weights, and a JSON file with all else that scoring needs."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import BaseModel, ConfigDict

from retiscreen.errors import RetiscreenError
from retiscreen.io.destination import Destination, Folder

WEIGHTS, DESCRIPTION, CARD = "model.safetensors", "model.json", "README.md"
_UNSTATED_MODALITY = "fundus"
_MODALITIES = {"fundus": "fundus photographs: use `retiscreen predict`", "oct": "OCT: use `retiscreen oct predict`"}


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


class ModelDescription(Record):
    """What the JSON of every kind of bundle has. A subclass's default `format` is the newest that it can open."""

    MODALITY: ClassVar[str] = _UNSTATED_MODALITY
    format: int
    lineage: Lineage

    def cautions(self) -> list[str]:
        """What anyone who uses the model must be told."""
        found = []
        if self.lineage.synthetic:
            found.append("This model was trained on synthetic images: its results say nothing about real eyes.")
        if self.lineage.collapse:
            found.append(f"Do not rely on this model's maps: when training ended, {self.lineage.collapse}.")
        return found


D = TypeVar("D", bound=ModelDescription)


@dataclass(frozen=True)
class Bundle(Generic[D]):
    description: D
    weights: bytes
    stored: dict[str, Any] | None = field(default=None, compare=False)
    """The JSON as it was read. It names the version, which so stays the same when a release adds a field."""

    @property
    def record(self) -> dict[str, Any]:
        return self.stored or self.description.model_dump()

    @cached_property
    def checksum(self) -> str:
        return _checksum(self.record, self.weights)

    @property
    def version(self) -> str:
        return self.checksum[:16]

    def files(self) -> dict[str, bytes]:
        description = json.dumps(self.record | {"checksum": self.checksum}, indent=1) + "\n"
        return {WEIGHTS: self.weights, DESCRIPTION: description.encode()}

    def save(self, folder: Path) -> None:
        for name, data in self.files().items():
            Folder(folder).put(name, data)

    @staticmethod
    def load(folder: Path | Destination, kind: type[D]) -> "Bundle[D]":
        place = Folder(folder) if isinstance(folder, Path) else folder
        description, weights = (_read(place, name) for name in (DESCRIPTION, WEIGHTS))
        try:
            record = json.loads(description)
            _check_kind(place, record, kind)
            if record.pop("checksum") != _checksum(record, weights):
                raise RetiscreenError(
                    f"{place.url} is damaged: {WEIGHTS} or {DESCRIPTION} has changed since it was saved"
                )
            return Bundle(kind.model_validate(record), weights, record)
        except (ValueError, KeyError, TypeError, AttributeError):
            raise RetiscreenError(f"{place.url} is damaged: {DESCRIPTION} does not describe a model") from None


def _read(place: Destination, name: str) -> bytes:
    if not place.existing([name]):
        raise RetiscreenError(f"{place.url} is not a model bundle: it has no {name}")
    return place.read(name)


def _check_kind(place: Destination, record: dict[str, Any], kind: type[ModelDescription]) -> None:
    modality = record.get("modality", _UNSTATED_MODALITY)
    if modality != kind.MODALITY:
        raise RetiscreenError(f"{place.url} is a model for {_MODALITIES[modality]}")
    newest = kind.model_fields["format"].default
    if record["format"] > newest:
        raise RetiscreenError(
            f"{place.url} has bundle format {record['format']}, newer than this release's {newest}: upgrade"
        )


def _checksum(record: dict[str, Any], weights: bytes) -> str:
    digest = hashlib.sha256(weights)
    digest.update(json.dumps(record, sort_keys=True).encode())
    return digest.hexdigest()
