"""Input files on disk or in S3."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from components.storage.s3 import S3, Connection, Denied, bucket_and_key
from retiscreen.errors import NoInputs
from retiscreen.io.blobs import Blob
from retiscreen.io.files import Entry, Files


class _Metadata(NamedTuple):
    size: int
    etag: str
    modified: datetime


class Storage(Files):
    def __init__(self, base: Path = Path()) -> None:
        super().__init__(base)
        self.s3 = Connection()
        self._listed: dict[str, _Metadata] = {}

    def walk(self, root: str) -> Iterator[Entry]:
        if not root.startswith(S3):
            yield from super().walk(root)
            return
        bucket, key = bucket_and_key(root)
        folder = f"{key.rstrip('/')}/".lstrip("/")
        found = False
        for item in self._objects_at(root):
            name, location = item["Key"], f"{S3}{bucket}/{item['Key']}"
            leaf = name.rpartition("/")[2]
            if leaf and not leaf.startswith("."):
                self._listed[location] = _Metadata(item["Size"], item["ETag"].strip('"'), item["LastModified"])
                found = True
                yield Entry(location, leaf if name == key else name.removeprefix(folder))
        if not found:
            raise NoInputs(f"{root} does not exist")  # S3 has no empty folders

    def blob(self, location: str) -> Blob:
        if not location.startswith(S3):
            return super().blob(location)
        return _Object(self.s3, location, self._describe(location).size)

    def stamp(self, location: str) -> str:
        if not location.startswith(S3):
            return super().stamp(location)
        found = self._describe(location)
        return f"{found.size}-{found.etag}"

    def modified(self, location: str) -> datetime:
        if not location.startswith(S3):
            return super().modified(location)
        return self._describe(location).modified.astimezone(UTC)

    def digest(self, location: str) -> str:
        return self.stamp(location) if location in self._listed else super().digest(location)

    def _objects_at(self, root: str) -> Iterator[dict[str, Any]]:
        """The object of that name, and those below it. A policy on `data/*` lets `data/` be listed, and not `data`."""
        itself = None
        if bucket_and_key(root)[1] and not root.endswith("/"):
            with suppress(Denied):
                itself = self.s3.listed(root)
        if itself:
            yield itself
        yield from self.s3.objects(f"{root.rstrip('/')}/")

    def _describe(self, location: str) -> _Metadata:
        if location in self._listed:
            return self._listed[location]
        head = self.s3.request("head_object", location)
        return _Metadata(head["ContentLength"], head["ETag"].strip('"'), head["LastModified"])


@dataclass(frozen=True)
class _Object:
    s3: Connection
    location: str
    size: int

    def read(self, offset: int, length: int) -> bytes:
        end = min(offset + length, self.size)
        if end <= offset:  # S3 refuses an empty range
            return b""
        return bytes(self.s3.request("get_object", self.location, Range=f"bytes={offset}-{end - 1}")["Body"])
