"""One run at a time in a workspace. The run may lend it to one other process, which may be on another machine."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from retiscreen.errors import RetiscreenError


class Busy(RetiscreenError):
    """Another process holds the lock, and is alive."""


@dataclass(frozen=True)
class Locks:
    scratch: Path

    @contextmanager
    def run(self) -> Iterator[None]:
        with self.holding("lock"):
            # A run that died may have left a borrower. One that waits is shut out, and one at work is respected.
            (self.scratch / "loan").unlink(missing_ok=True)
            with self.holding("loan.lock"):
                pass
            yield

    def writing_to(self, url: str) -> AbstractContextManager[None]:
        """For a job that needs only that place to itself, and so can go on beside training."""
        return self.holding(f"place-{hashlib.sha256(os.fsencode(url)).hexdigest()[:12]}.lock")

    def lend(self) -> str:
        """For the holder of the lock: the ticket with which one other process may work here."""
        ticket = uuid.uuid4().hex
        (self.scratch / "loan").write_text(ticket)
        return ticket

    @contextmanager
    def borrowed(self, ticket: str) -> Iterator[None]:
        loan = self.scratch / "loan"
        with self.holding("loan.lock"):
            if not loan.exists() or loan.read_text() != ticket:
                raise RetiscreenError(f"the run that asked for this one is no longer at work in {self.scratch.parent}")
            yield

    @contextmanager
    def holding(self, name: str) -> Iterator[None]:
        self.scratch.mkdir(exist_ok=True)
        try:
            held = FileLock(self.scratch / name).acquire(blocking=False)
        except Timeout:
            raise Busy(f"another run is at work in {self.scratch.parent}: wait for it to end") from None
        with held:
            yield
