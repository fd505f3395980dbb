"""The connection to S3. Credentials and the endpoint are boto3's: AWS_ENDPOINT_URL picks any compatible store."""

import errno
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from retiscreen.errors import RetiscreenError
from retiscreen.io.destination import WriteConflict

S3 = "s3://"
CONNECTIONS = 32


class Connection:
    def __init__(self) -> None:
        self._client: Any = None
        self._connecting = threading.Lock()

    @contextmanager
    def to(self, location: str) -> Iterator[Any]:
        """A client, whose failures become one line about `location`. One object's fault is raised as a file's is."""
        import boto3
        from botocore.config import Config
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            with self._connecting:
                if self._client is None:
                    config = Config(max_pool_connections=CONNECTIONS, retries={"mode": "standard"})
                    self._client = boto3.Session().client("s3", config=config)
            yield self._client
        except ClientError as error:
            match code := error.response["Error"]["Code"]:
                case "404" | "NoSuchKey":
                    raise FileNotFoundError(location) from None
                case "AccessDenied" | "InvalidObjectState" if error.operation_name in ("GetObject", "DeleteObject"):
                    raise PermissionError(errno.EACCES, code, location) from None  # the second is an archived object
                case "PreconditionFailed" | "ConditionalRequestConflict":
                    raise WriteConflict(f"{location} was written by someone else") from None
            raise RetiscreenError(f"{location}: {error}") from None
        except BotoCoreError as error:
            raise RetiscreenError(f"{location}: {' '.join(str(error).split())}") from None

    def objects(self, url: str, **options: object) -> Iterator[dict[str, Any]]:
        """Each object whose address starts with `url`, as ListObjectsV2 describes it."""
        bucket, key = bucket_and_key(url)
        with self.to(url) as client:
            for page in client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=key, **options):
                yield from page.get("Contents", ())


def bucket_and_key(url: str) -> tuple[str, str]:
    bucket, _, key = url.removeprefix(S3).partition("/")
    return bucket, key
