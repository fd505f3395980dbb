"""The connection to S3. Credentials and the endpoint are boto3's: AWS_ENDPOINT_URL picks any compatible store."""

import errno
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_random_exponential

from retiscreen.errors import RetiscreenError
from retiscreen.io.destination import WriteConflict

S3 = "s3://"
CONNECTIONS = 32
BACK_OFF = wait_random_exponential(multiplier=1, max=60)
_ATTEMPTS = 8  # each with boto3's own quick ones, which do not cover a body that is cut, or a 409


class Denied(RetiscreenError):
    """The policy does not allow the request."""


class Connection:
    def __init__(self) -> None:
        self._client: Any = None
        self._connecting = threading.Lock()
        self._has_answered = False

    @property
    def client(self) -> Any:
        import boto3
        from botocore.config import Config

        with self._connecting:
            if self._client is None:
                config = Config(max_pool_connections=CONNECTIONS, retries={"mode": "standard"})
                self._client = boto3.Session().client("s3", config=config)
        return self._client

    def request(self, operation: str, location: str, about: str = "", **options: object) -> dict[str, Any]:
        """One of boto3's operations on an object. A `Body` comes back read. An error names `about`, if given."""
        bucket, key = bucket_and_key(location)
        return self._answer(operation, about or location, {"Bucket": bucket, "Key": key, **options})

    def objects(self, url: str, **options: object) -> Iterator[dict[str, Any]]:
        """Each object whose address starts with `url`, as ListObjectsV2 describes it."""
        bucket, key = bucket_and_key(url)
        arguments = {"Bucket": bucket, "Prefix": key, **options}
        while True:
            page = self._answer("list_objects_v2", url, arguments)
            yield from page.get("Contents", ())
            if not page.get("IsTruncated"):
                return
            arguments["ContinuationToken"] = page["NextContinuationToken"]

    def listed(self, location: str) -> dict[str, Any] | None:
        """The object at exactly this address, as a listing describes it."""
        first = next(self.objects(location, MaxKeys=1), None)
        return first if first and first["Key"] == bucket_and_key(location)[1] else None

    def _answer(self, operation: str, location: str, arguments: dict[str, object]) -> dict[str, Any]:
        """A failure that lasts becomes one line about `location`. One object's fault is raised as a file's is."""
        from botocore.exceptions import BotoCoreError, ClientError

        patiently = Retrying(
            retry=retry_if_exception(self._may_pass), wait=BACK_OFF, stop=stop_after_attempt(_ATTEMPTS), reraise=True
        )
        try:
            return patiently(self._send, operation, arguments)
        except ClientError as error:
            raise self._explained(error, operation, location) from None
        except BotoCoreError as error:
            raise RetiscreenError(f"{location}: {' '.join(str(error).split())}") from None

    def _send(self, operation: str, arguments: dict[str, object]) -> dict[str, Any]:
        answer: dict[str, Any] = getattr(self.client, operation)(**arguments)
        self._has_answered = True
        return answer | {"Body": answer["Body"].read()} if "Body" in answer else answer

    def _may_pass(self, error: BaseException) -> bool:
        from botocore import exceptions

        if isinstance(error, exceptions.ClientError):
            # After a 409 neither of two racing writes need have been stored, so it settles nothing.
            return error.response["ResponseMetadata"].get("HTTPStatusCode") in (408, 409, 429, 500, 502, 503, 504)
        if isinstance(error, exceptions.ConnectionError):
            return self._has_answered  # a wrong address should fail at once
        return isinstance(error, exceptions.HTTPClientError | exceptions.IncompleteReadError)

    def _explained(self, error: Any, operation: str, location: str) -> Exception:
        code = error.response["Error"]["Code"]
        is_denied = code in ("403", "AccessDenied")
        if code in ("404", "NoSuchKey"):
            return FileNotFoundError(location)
        if is_denied and operation in ("get_object", "head_object"):
            # AWS says so of a missing object too, to a user who may not list the whole bucket.
            with suppress(RetiscreenError):
                if not self.listed(location):
                    return FileNotFoundError(location)
        if code in ("AccessDenied", "InvalidObjectState") and operation in ("get_object", "delete_object"):
            return PermissionError(errno.EACCES, code, location)  # the second is an archived object
        if code == "PreconditionFailed":
            return WriteConflict(f"{location} was written by someone else")
        return (Denied if is_denied else RetiscreenError)(f"{location}: {error}")


def bucket_and_key(url: str) -> tuple[str, str]:
    bucket, _, key = url.removeprefix(S3).partition("/")
    return bucket, key
