"""A folder or an S3 prefix that results are published to. Each file appears whole or not at all."""

import base64
import hashlib
import mimetypes
import os
import uuid
from abc import ABC, abstractmethod
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from components.storage.s3 import S3, Connection, WriteConflict, bucket_and_key
from retiscreen.errors import RetiscreenError

_PROBE = ".retiscreen-check"


class Snapshot(NamedTuple):
    """A file as it was read. Both are None if there was none."""

    data: bytes | None = None
    tag: str | None = None


class Destination(ABC):
    def __init__(self, url: str) -> None:
        self.url = url.rstrip("/")

    @staticmethod
    def at(url: str, base: Path = Path()) -> "Destination":
        return _Prefix(url) if url.startswith(S3) else _Folder(str(base / os.path.expanduser(url)))

    @abstractmethod
    def get(self, name: str) -> Snapshot: ...

    @abstractmethod
    def put(self, name: str, data: bytes, instead_of: Snapshot | None = None) -> None:
        """With `instead_of`, raises `WriteConflict` unless the file is still as it was seen."""

    @abstractmethod
    def sizes(self, folder: str) -> dict[str, int]:
        """Of the files below a folder, by their names within it."""

    def lies_in(self, other: "Destination") -> bool:
        return Path(self.url).resolve().is_relative_to(Path(other.url).resolve())

    def put_once(self, name: str, data: bytes) -> None:
        with suppress(WriteConflict):
            self.put(name, data, instead_of=Snapshot())

    def check(self) -> None:
        """Fail now on whatever would stop a publication later."""
        self.put_once(_PROBE, b"")
        self.get(_PROBE)
        self.sizes(_PROBE)
        with suppress(WriteConflict):
            self.put(_PROBE, b"", instead_of=Snapshot())
            raise RetiscreenError(f"{self.url} ignores conditional writes, so two runs could undo each other there")


class _Prefix(Destination):
    def __init__(self, url: str) -> None:
        super().__init__(url)
        self._s3 = Connection()

    def get(self, name: str) -> Snapshot:
        bucket, key = bucket_and_key(location := f"{self.url}/{name}")
        with suppress(FileNotFoundError), self._s3.to(location) as client:
            found = client.get_object(Bucket=bucket, Key=key)
            return Snapshot(found["Body"].read(), found["ETag"])
        return Snapshot()

    def put(self, name: str, data: bytes, instead_of: Snapshot | None = None) -> None:
        bucket, key = bucket_and_key(f"{self.url}/{name}")
        headers = {
            "ContentType": mimetypes.guess_type(name)[0] or "application/octet-stream",
            # The one checksum that every compatible store verifies.
            "ContentMD5": base64.b64encode(hashlib.md5(data, usedforsecurity=False).digest()).decode(),
        }
        if instead_of:
            headers |= {"IfMatch": instead_of.tag} if instead_of.tag else {"IfNoneMatch": "*"}
        with self._s3.to(self.url) as client:
            client.put_object(Bucket=bucket, Key=key, Body=data, **headers)

    def sizes(self, folder: str) -> dict[str, int]:
        prefix = bucket_and_key(url := f"{self.url}/{folder}/")[1]
        return {item["Key"].removeprefix(prefix): item["Size"] for item in self._s3.objects(url)}


class _Folder(Destination):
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
            with FileLock(Path(self.url, ".lock")) if instead_of else nullcontext():
                if instead_of and self.get(name).tag != instead_of.tag:
                    raise WriteConflict(f"{path} was written by someone else")
                scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)

    def sizes(self, folder: str) -> dict[str, int]:
        top = Path(self.url, folder)
        return {path.relative_to(top).as_posix(): path.stat().st_size for path in top.rglob("[!.]*") if path.is_file()}
