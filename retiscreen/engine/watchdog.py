"""Ending this process when another of its group has died.

A GPU that waits for a dead process never comes back to Python, and NCCL gives up only after ten minutes.
"""

import os
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch.distributed as dist

from retiscreen.progress import log

SECONDS_BETWEEN_LOOKS = 0.5
_SECONDS_TO_STOP = 5
_SILENT_LOOKS = 60


@contextmanager
def watching(find_fault: Callable[[], str | None]) -> Iterator[None]:
    """Once there is a fault, the block has a few seconds to end by itself. Then the process ends, with that line."""
    ended = threading.Event()

    def watch() -> None:
        while not ended.wait(SECONDS_BETWEEN_LOOKS):
            fault = find_fault()
            if fault and not ended.wait(_SECONDS_TO_STOP):
                log.error("%s", fault)
                os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def lost(rank: int, how: str) -> str:
    return f"training process {rank} {how}: run again to go on from the last checkpoint"


class Heartbeats:
    """For several machines. Each process counts up in their store, and the lead and the others watch each other."""

    def __init__(self, store: dist.Store, rank: int, size: int) -> None:
        self._store = store
        self._rank = rank
        self._watched = range(1, size) if rank == 0 else range(1)
        self._beats: dict[int, int] = {}
        self._silent_looks: Counter[int] = Counter()

    def find_fault(self) -> str | None:
        """Silence is counted in looks, so a job that is suspended as a whole goes on."""
        try:
            self._store.add(f"beats/{self._rank}", 1)
            beats = {rank: self._store.add(f"beats/{rank}", 0) for rank in self._watched}
        except dist.DistError:
            return lost(0, "cannot be reached")  # the store is on its machine
        for rank, count in beats.items():
            self._silent_looks[rank] = self._silent_looks[rank] + 1 if count == self._beats.get(rank) else 0
            if self._silent_looks[rank] >= _SILENT_LOOKS:
                return lost(rank, "has stopped answering")
        self._beats = beats
        return None
