"""Work on every core."""

import multiprocessing
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
_WORTH_PROCESSES = 200  # calls


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_order(
    function: Callable[[T], R],
    items: Iterable[T],
    workers: int | None = None,
    start: Callable[[], object] | None = None,
) -> Iterator[R]:
    """Like `map`, running only a little ahead of the reader, so that memory stays flat."""
    workers = workers or cores()
    with ThreadPoolExecutor(workers, initializer=start) as pool:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


@contextmanager
def in_processes(function: Callable[[T], R], calls: int, workers: int) -> Iterator[Callable[[T], R]]:
    """`function` for threads to call, run in other processes where that repays starting them: it escapes the GIL."""
    if workers == 1 or calls < _WORTH_PROCESSES:
        yield function
        return
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), follow_parent) as pool:
        yield lambda item: pool.submit(function, item).result()


def follow_parent() -> None:
    """For a helper process: it takes its orders from its parent alone, and ends with it, however that ends."""
    import cv2

    def end_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    cv2.setNumThreads(1)
    if hasattr(os, "setpgrp"):  # Windows has none
        os.setpgrp()
    threading.Thread(target=end_with_parent, daemon=True).start()


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch
