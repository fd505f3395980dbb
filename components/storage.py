"""Files on disk or in S3. Credentials and the endpoint are boto3's: AWS_ENDPOINT_URL picks any compatible store."""

import errno
import mimetypes
import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from retiscreen.data.blobs import Blob
from retiscreen.data.files import Entry, Files
from retiscreen.data.tables import replacing
from retiscreen.errors import RetiscreenError
from retiscreen.parallel import in_order
from retiscreen.progress import track

S3 = "s3://"
_CONNECTIONS = 32
_FAULTS_OF_ONE_OBJECT = ("AccessDenied", "InvalidObjectState")  # the second is an archived object


class Storage(Files):
    def __init__(self, base: Path = Path()) -> None:
        super().__init__(base)
        self._listed: dict[str, tuple[int, str]] = {}
        self._client: Any = None
        self._connecting = threading.Lock()

    def walk(self, root: str) -> Iterator[Entry]:
        if not root.startswith(S3):
            yield from super().walk(root)
            return
        bucket, key = _split(root)
        folder = f"{key.rstrip('/')}/".lstrip("/")
        found = False
        with self.s3(root) as client:
            for page in client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=key):
                for item in page.get("Contents", ()):
                    name, location = item["Key"], f"{S3}{bucket}/{item['Key']}"
                    leaf = name.rpartition("/")[2]
                    if leaf and not leaf.startswith(".") and (name == key or name.startswith(folder)):
                        self._listed[location] = (item["Size"], item["ETag"].strip('"'))
                        found = True
                        yield Entry(location, leaf if name == key else name.removeprefix(folder))
        if not found:
            raise RetiscreenError(f"{root} does not exist")

    def blob(self, location: str) -> Blob:
        if not location.startswith(S3):
            return super().blob(location)
        return _Object(self, location, self._describe(location)[0])

    def stamp(self, location: str) -> str:
        if not location.startswith(S3):
            return super().stamp(location)
        return "{}-{}".format(*self._describe(location))

    def digest(self, location: str) -> str:
        return self.stamp(location) if location in self._listed else super().digest(location)

    def publish(self, folder: Path, names: Sequence[str], index: str, url: str) -> None:
        """Copy files from a folder to a prefix or another folder. `index` goes last, so all that it names is there."""

        def send(name: str) -> None:
            if not url.startswith(S3):
                with replacing(Path(self.local(url)) / name) as scratch:
                    shutil.copyfile(folder / name, scratch)
                return
            bucket, key = _split(f"{url.rstrip('/')}/{name}")
            kind = mimetypes.guess_type(name)[0] or "application/octet-stream"
            with self.s3(url) as client:
                client.put_object(Bucket=bucket, Key=key, Body=(folder / name).read_bytes(), ContentType=kind)

        for _ in track(in_order(send, names, _CONNECTIONS), len(names), f"Copying to {url}"):
            pass
        send(index)

    @contextmanager
    def s3(self, location: str) -> Iterator[Any]:
        """A client, whose failures become one line about `location`."""
        import boto3
        from botocore.config import Config
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            with self._connecting:
                config = Config(max_pool_connections=_CONNECTIONS, retries={"mode": "standard"})
                self._client = self._client or boto3.Session().client("s3", config=config)
            yield self._client
        except ClientError as error:
            if error.response["Error"]["Code"] in ("404", "NoSuchKey"):
                raise FileNotFoundError(location) from None
            raise RetiscreenError(f"{location}: {error}") from None
        except BotoCoreError as error:
            raise RetiscreenError(f"{location}: {' '.join(str(error).split())}") from None

    def _describe(self, location: str) -> tuple[int, str]:
        if location in self._listed:
            return self._listed[location]
        bucket, key = _split(location)
        with self.s3(location) as client:
            head = client.head_object(Bucket=bucket, Key=key)
        return head["ContentLength"], head["ETag"].strip('"')


@dataclass(frozen=True)
class _Object:
    storage: Storage
    location: str
    size: int

    def read(self, offset: int, length: int) -> bytes:
        end = min(offset + length, self.size)
        if end <= offset:  # S3 refuses an empty range
            return b""
        bucket, key = _split(self.location)
        with self.storage.s3(self.location) as client:
            try:
                return bytes(
                    client.get_object(Bucket=bucket, Key=key, Range=f"bytes={offset}-{end - 1}")["Body"].read()
                )
            except client.exceptions.ClientError as error:
                if (code := error.response["Error"]["Code"]) in _FAULTS_OF_ONE_OBJECT:
                    raise PermissionError(errno.EACCES, code, self.location) from None
                raise


def _split(url: str) -> tuple[str, str]:
    bucket, _, key = url.removeprefix(S3).partition("/")
    return bucket, key
