"""Batches for a GPU, out of the calls that threads make one item at a time."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")
_DEVICE_THREAD = ThreadPoolExecutor(1)  # one for all batchers, since a batch may set flags of the whole process


class Batcher(Generic[T, R]):
    """Calls that arrive while one batch runs make up the next, so none waits for a batch to fill.

    Every batch is filled up to `size` with repeats. The device then picks the same kernels each time, and an item's
    result does not depend on how many others came with it.
    """

    def __init__(self, work: Callable[[list[T]], Sequence[R]], size: int) -> None:
        self._work = work
        self._size = size
        self._waiting: deque[tuple[T, Future[R]]] = deque()

    def __call__(self, item: T) -> R:
        result: Future[R] = Future()
        self._waiting.append((item, result))
        _DEVICE_THREAD.submit(self._run_a_batch)
        return result.result()

    def _run_a_batch(self) -> None:
        taken = [self._waiting.popleft() for _ in range(min(self._size, len(self._waiting)))]
        if not taken:
            return
        items = [item for item, _ in taken]
        try:
            answers = self._work(items + items[:1] * (self._size - len(items)))
        except Exception as error:
            for _, result in taken:
                result.set_exception(error)
        else:
            for (_, result), answer in zip(taken, answers, strict=False):
                result.set_result(answer)
