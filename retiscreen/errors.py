"""The failures a user can act on. Each carries one line that names the cause."""

from collections.abc import Collection
from itertools import islice


class RetiscreenError(Exception):
    """A job could not be done, for a reason that the message gives in full."""


class Unreadable(RetiscreenError):
    """One file is missing, cut short, too large or not an image. A job goes on without it."""


def some_of(names: Collection[object]) -> str:
    """The first few names, for a message."""
    more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
    return ", ".join(str(name) for name in islice(names, 3)) + more
