"""A place that results are written to. Each file appears whole or not at all. `components.storage` adds S3."""

import hashlib
import os
import uuid
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from retiscreen.errors import RetiscreenError

PROBE = ".retiscreen-check"
_JOB_LOCK, _WRITE_LOCK = ".retiscreen-job.lock", ".retiscreen-write.lock"


class WriteConflict(RetiscreenError):
    """A conditional write found that someone else had written first."""


class Snapshot(NamedTuple):
    """A file as it was read. Both are None if there was none."""

    data: bytes | None = None
    tag: str | None = None


class Destination(ABC):
    connections = 1
    """How many files are worth reading or writing at once."""

    def __init__(self, url: str) -> None:
        self.url = url.rstrip("/") or "/"

    @abstractmethod
    def get(self, name: str) -> Snapshot: ...

    @abstractmethod
    def put(self, name: str, data: bytes, instead_of: Snapshot | None = None) -> None:
        """With `instead_of`, raises `WriteConflict` unless the file is still as it was seen."""

    @abstractmethod
    def delete(self, name: str) -> None: ...

    @abstractmethod
    def sizes(self, folder: str) -> dict[str, int]:
        """Of the files below a folder, by their names within it."""

    @abstractmethod
    def existing(self, names: Collection[str]) -> set[str]: ...

    @contextmanager
    def reserved(self) -> Iterator[None]:
        """Keeps a second job out meanwhile, where the place can."""
        yield

    def read(self, name: str) -> bytes:
        """Nothing if there is no such file."""
        return self.get(name).data or b""

    def lies_in(self, other: "Destination") -> bool:
        return Path(self.url).resolve().is_relative_to(Path(other.url).resolve())

    def put_once(self, name: str, data: bytes) -> None:
        with suppress(WriteConflict):
            self.put(name, data, instead_of=Snapshot())

    def check(self) -> None:
        """Fail now on whatever would stop a publication later."""
        self.put_once(PROBE, b"")
        self.get(PROBE)
        self.sizes(PROBE)
        with suppress(WriteConflict):
            self.put(PROBE, b"", instead_of=Snapshot())
            raise RetiscreenError(f"{self.url} ignores conditional writes, so two runs could undo each other there")


class Folder(Destination):
    def __init__(self, path: Path | str) -> None:
        super().__init__(str(path))

    def get(self, name: str) -> Snapshot:
        try:
            data = Path(self.url, name).read_bytes()
        except FileNotFoundError:
            return Snapshot()
        return Snapshot(data, hashlib.sha256(data).hexdigest())

    def put(self, name: str, data: bytes, instead_of: Snapshot | None = None) -> None:
        path = Path(self.url, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        # Several machines may write one name at once, so each has a scratch file of its own.
        scratch = path.with_name(f".{uuid.uuid4().hex}.partial")
        try:
            scratch.write_bytes(data)
            with FileLock(Path(self.url, _WRITE_LOCK)) if instead_of else nullcontext():
                if instead_of and self.get(name).tag != instead_of.tag:
                    raise WriteConflict(f"{path} was written by someone else")
                scratch.replace(path)
        except OSError as error:
            raise RetiscreenError(f"{path} could not be written ({error.strerror}): mend that and run again") from None
        finally:
            scratch.unlink(missing_ok=True)

    def delete(self, name: str) -> None:
        Path(self.url, name).unlink(missing_ok=True)

    def sizes(self, folder: str) -> dict[str, int]:
        top = Path(self.url, folder)
        sizes = {}
        for path in top.rglob("[!.]*"):
            with suppress(FileNotFoundError):  # another process may be tidying
                if not path.is_dir():
                    sizes[path.relative_to(top).as_posix()] = path.lstat().st_size
        return sizes

    def existing(self, names: Collection[str]) -> set[str]:
        return {name for name in names if os.path.lexists(os.path.join(self.url, name))}

    @contextmanager
    def reserved(self) -> Iterator[None]:
        try:
            held = FileLock(Path(self.url, _JOB_LOCK)).acquire(blocking=False)
        except Timeout:
            raise RetiscreenError(f"another job is writing to {self.url}") from None
        with held:
            yield
