"""The model store: versions that never change, and champion.json, which moves only by a conditional write."""

from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, Self

from pydantic import ValidationError

from components.storage.destination import Destination, Snapshot
from components.workspace.folder import Workspace
from retiscreen.errors import RetiscreenError
from retiscreen.evaluation.drift import Reference
from retiscreen.io.bundle import DESCRIPTION, WEIGHTS, Bundle, Record
from retiscreen.prediction.description import Description

_POINTER, _REFERENCE = "champion.json", "validation.json"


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
        withdrawn = {*self.withdrawn, *([self.champion] if action == "restored" and self.champion else [])} - {version}
        move = Move(version=version, action=action, time=datetime.now(UTC).isoformat(timespec="seconds"))
        return type(self)(champion=version, withdrawn=sorted(withdrawn), history=[*self.history, move])


class ModelRegistry:
    def __init__(self, destination: Destination) -> None:
        self.destination = destination

    @classmethod
    def of(cls, workspace: Workspace) -> Self:
        return cls(Destination.at(workspace.settings().store, workspace.root))

    def pointer(self) -> tuple[Pointer, Snapshot]:
        seen = self.destination.get(_POINTER)
        try:
            return Pointer() if seen.data is None else Pointer.model_validate_json(seen.data), seen
        except ValidationError:
            raise RetiscreenError(f"{self.destination.url}/{_POINTER} is damaged, or from a newer release") from None

    def move(self, pointer: Pointer, instead_of: Snapshot) -> None:
        """Raises `WriteConflict` if the pointer has moved since it was seen."""
        self.destination.put(_POINTER, pointer.model_dump_json(indent=1).encode(), instead_of)

    def champion(self) -> str:
        if (version := self.pointer()[0].champion) is None:
            raise RetiscreenError(f"{self.destination.url} has no champion yet")
        return version

    def is_champion(self, version: str) -> bool:
        return self.pointer()[0].champion == version

    def add(self, version: str, bundle: Path, reference: Reference) -> None:
        files = {path.name: path.read_bytes() for path in sorted(bundle.iterdir())}
        for name, data in (files | {_REFERENCE: reference.model_dump_json().encode()}).items():
            self.destination.put_once(f"versions/{version}/{name}", data)

    def bundle(self, version: str) -> Bundle[Description]:
        with TemporaryDirectory() as folder:
            for name in (DESCRIPTION, WEIGHTS):
                Path(folder, name).write_bytes(self._file(version, name))
            try:
                return Bundle.load(Path(folder), Description)
            except RetiscreenError as error:
                raise RetiscreenError(
                    str(error).replace(folder, f"{self.destination.url}/versions/{version}")
                ) from None

    def reference(self, version: str) -> Reference:
        return Reference.model_validate_json(self._file(version, _REFERENCE))

    def _file(self, version: str, name: str) -> bytes:
        if (data := self.destination.get(f"versions/{version}/{name}").data) is None:
            raise RetiscreenError(f"{self.destination.url} lacks versions/{version}/{name}")
        return data
