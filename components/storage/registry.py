"""The model store: versions that never change, and champion.json, which moves only by a conditional write."""

from collections.abc import Mapping
from datetime import UTC, datetime
from enum import StrEnum
from typing import Literal, Self, TypeVar

from pydantic import ValidationError

from components.storage.destination import destination_at
from retiscreen.errors import RetiscreenError
from retiscreen.io.bundle import DESCRIPTION, WEIGHTS, Bundle, D, Record
from retiscreen.io.destination import Destination, Snapshot

POINTER, _REFERENCE = "champion.json", "validation.json"
R = TypeVar("R", bound=Record)


class Standing(StrEnum):
    CHAMPION = "champion"
    REPLACED = "replaced"
    WITHDRAWN = "rolled back"
    ABSENT = "not in the store"


class Move(Record):
    version: str
    action: Literal["promoted", "restored"]
    time: str


class Pointer(Record):
    format: Literal[1] = 1
    champion: str | None = None
    withdrawn: list[str] = []
    """Rolled back from, and so never promoted again."""
    history: list[Move] = []

    def moved(self, version: str, action: Literal["promoted", "restored"]) -> Self:
        withdrawn = set(self.withdrawn)
        if action == "restored" and self.champion:
            withdrawn.add(self.champion)
        move = Move(version=version, action=action, time=datetime.now(UTC).isoformat(timespec="seconds"))
        return type(self)(champion=version, withdrawn=sorted(withdrawn - {version}), history=[*self.history, move])


class ModelRegistry:
    def __init__(self, destination: Destination) -> None:
        self.destination = destination

    def pointer(self) -> tuple[Pointer, Snapshot]:
        seen = self.destination.get(POINTER)
        try:
            return Pointer() if seen.data is None else Pointer.model_validate_json(seen.data), seen
        except ValidationError:
            raise RetiscreenError(f"{self.destination.url}/{POINTER} is damaged, or from a newer release") from None

    def move(self, pointer: Pointer, instead_of: Snapshot) -> None:
        """Raises `WriteConflict` if the pointer has moved since it was seen."""
        self.destination.put(POINTER, pointer.model_dump_json(indent=1).encode(), instead_of)

    def champion(self) -> str:
        version = self.pointer()[0].champion
        if version is None:
            raise RetiscreenError(f"{self.destination.url} has no champion yet")
        return version

    def is_champion(self, version: str) -> bool:
        return self.pointer()[0].champion == version

    def standing(self, version: str) -> Standing:
        pointer = self.pointer()[0]
        needed = [f"versions/{version}/{name}" for name in (DESCRIPTION, WEIGHTS, _REFERENCE)]
        if version in pointer.withdrawn:
            return Standing.WITHDRAWN
        if all(move.version != version for move in pointer.history):
            return Standing.ABSENT
        if len(self.destination.existing(needed)) < len(needed):
            return Standing.ABSENT
        return Standing.CHAMPION if version == pointer.champion else Standing.REPLACED

    def add(self, version: str, bundle: Mapping[str, bytes], reference: Record) -> None:
        for name, data in {**bundle, _REFERENCE: reference.model_dump_json().encode()}.items():
            self.destination.put_once(f"versions/{version}/{name}", data)

    def folder(self, version: str) -> Destination:
        return destination_at(f"{self.destination.url}/versions/{version}")

    def bundle(self, version: str, kind: type[D]) -> Bundle[D]:
        return Bundle.load(self.folder(version), kind)

    def reference(self, version: str, kind: type[R]) -> R:
        data = self.destination.read(f"versions/{version}/{_REFERENCE}")
        if not data:
            raise RetiscreenError(f"{self.destination.url} lacks versions/{version}/{_REFERENCE}")
        return kind.model_validate_json(data)
