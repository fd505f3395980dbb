"""An S3 prefix as a destination, and the choice between that and a folder."""

import base64
import hashlib
import mimetypes
import os
import posixpath
import uuid
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from components.storage.s3 import CONNECTIONS, S3, Connection, bucket_and_key
from retiscreen.errors import RetiscreenError
from retiscreen.io.destination import Destination, Folder, Snapshot, WriteConflict
from retiscreen.io.settings import checked_place
from retiscreen.parallel import in_order

_MOST_ASKED_SINGLY = 1024
_WRITE = "retiscreen-write"


def destination_at(url: str, base: Path = Path()) -> Destination:
    try:
        checked_place(url)
    except ValueError as error:
        raise RetiscreenError(f"{url}: {error}") from None
    return Prefix(url) if url.startswith(S3) else Folder(base / os.path.expanduser(url))


class Prefix(Destination):
    connections = CONNECTIONS

    def __init__(self, url: str) -> None:
        super().__init__(url)
        self._s3 = Connection()

    def get(self, name: str) -> Snapshot:
        with suppress(FileNotFoundError):
            found = self._s3.request("get_object", f"{self.url}/{name}")
            return Snapshot(found["Body"], found["ETag"])
        return Snapshot()

    def put(self, name: str, data: bytes, instead_of: Snapshot | None = None) -> None:
        headers = {
            "ContentType": mimetypes.guess_type(name)[0] or "application/octet-stream",
            # The one checksum that every compatible store verifies.
            "ContentMD5": base64.b64encode(hashlib.md5(data, usedforsecurity=False).digest()).decode(),
        }
        location = f"{self.url}/{name}"
        if not instead_of:
            self._s3.request("put_object", location, self.url, Body=data, **headers)
            return
        headers |= {"IfMatch": instead_of.tag} if instead_of.tag else {"IfNoneMatch": "*"}
        write = uuid.uuid4().hex
        try:
            self._s3.request("put_object", location, self.url, Body=data, Metadata={_WRITE: write}, **headers)
        except (WriteConflict, FileNotFoundError):
            # If the answer to a write is lost, it is sent again, and conflicts with itself.
            if self._last_write(location) != write:
                raise WriteConflict(f"{location} was written by someone else") from None

    def delete(self, name: str) -> None:
        self._s3.request("delete_object", f"{self.url}/{name}")

    def sizes(self, folder: str) -> dict[str, int]:
        return self._listing(folder)

    def existing(self, names: Collection[str]) -> set[str]:
        """A listing gives a thousand names a request, but the prefix may hold many more than are asked for."""
        if len(names) <= _MOST_ASKED_SINGLY:
            found = in_order(self._exists, names, self.connections)
            return {name for name, exists in zip(names, found, strict=True) if exists}
        folders = {posixpath.dirname(name) for name in names}
        listed = {posixpath.join(folder, name) for folder in folders for name in self._listing(folder, Delimiter="/")}
        return listed.intersection(names)

    def _exists(self, name: str) -> bool:
        return self._s3.listed(f"{self.url}/{name}") is not None

    def _last_write(self, location: str) -> str | None:
        with suppress(FileNotFoundError):
            metadata = self._s3.request("head_object", location)["Metadata"]
            return next((value for name, value in metadata.items() if name.lower() == _WRITE), None)
        return None

    def _listing(self, folder: str, **options: object) -> dict[str, int]:
        url = posixpath.join(self.url, folder, "")
        prefix = bucket_and_key(url)[1]
        return {item["Key"].removeprefix(prefix): item["Size"] for item in self._s3.objects(url, **options)}
