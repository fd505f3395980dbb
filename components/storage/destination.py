"""An S3 prefix as a destination, and the choice between that and a folder."""

import base64
import hashlib
import mimetypes
import os
import posixpath
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from components.storage.s3 import CONNECTIONS, S3, Connection, bucket_and_key
from retiscreen.errors import RetiscreenError
from retiscreen.io.destination import Destination, Folder, Snapshot
from retiscreen.io.settings import checked_place
from retiscreen.parallel import in_order

_MOST_ASKED_SINGLY = 1024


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
        with suppress(FileNotFoundError), self._s3.to(f"{self.url}/{name}") as client:
            found = client.get_object(**self._address(name))
            return Snapshot(found["Body"].read(), found["ETag"])
        return Snapshot()

    def put(self, name: str, data: bytes, instead_of: Snapshot | None = None) -> None:
        headers = {
            "ContentType": mimetypes.guess_type(name)[0] or "application/octet-stream",
            # The one checksum that every compatible store verifies.
            "ContentMD5": base64.b64encode(hashlib.md5(data, usedforsecurity=False).digest()).decode(),
        }
        if instead_of:
            headers |= {"IfMatch": instead_of.tag} if instead_of.tag else {"IfNoneMatch": "*"}
        with self._s3.to(self.url) as client:
            client.put_object(**self._address(name), Body=data, **headers)

    def delete(self, name: str) -> None:
        with self._s3.to(f"{self.url}/{name}") as client:
            client.delete_object(**self._address(name))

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
        first = next(self._s3.objects(f"{self.url}/{name}", MaxKeys=1), None)
        return first is not None and first["Key"] == self._address(name)["Key"]

    def _listing(self, folder: str, **options: object) -> dict[str, int]:
        url = posixpath.join(self.url, folder, "")
        prefix = bucket_and_key(url)[1]
        return {item["Key"].removeprefix(prefix): item["Size"] for item in self._s3.objects(url, **options)}

    def _address(self, name: str) -> dict[str, str]:
        bucket, key = bucket_and_key(f"{self.url}/{name}")
        return {"Bucket": bucket, "Key": key}
