"""The failures a user can act on. Each carries one line that names the cause."""

import re
from collections.abc import Collection
from itertools import islice

_CREDENTIALS = re.compile(r"(://)(?:[^\s/@]+|[^\s/:@]+:\S+)(?=@)|(https?://[^\s?]+\?)[^\s'\"]+")


class RetiscreenError(Exception):
    """A job could not be done, for a reason that the message gives in full."""

    def __init__(self, message: str) -> None:
        # The message goes to logs, and may quote an address with a password or a signature in it.
        super().__init__(_CREDENTIALS.sub(r"\1\2***", message))


class Unreadable(RetiscreenError):
    """One file is missing, cut short, too large or not an image. A job goes on without it."""


class NoInputs(RetiscreenError):
    """A folder or prefix holds nothing to work on."""


class Withheld(RetiscreenError):
    """Its message can be sent anywhere. The `cause` may quote the user's tables, and is for their terminal alone."""

    def __init__(self, message: str, cause: str = "") -> None:
        super().__init__(message)
        self.cause = cause


class Names(str):
    """Text that names the user's files or cells, even where it looks like a number."""


def some_of(names: Collection[object]) -> Names:
    """The first few names, for a message."""
    more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
    return Names(", ".join(str(name) for name in islice(names, 3)) + more)
