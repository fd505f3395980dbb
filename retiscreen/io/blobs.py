"""Bytes that can be read from any offset, by many threads at once, wherever they lie."""

import bisect
import io
import itertools
import os
import threading
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Protocol


class Blob(Protocol):
    @property
    def size(self) -> int: ...

    def read(self, offset: int, length: int) -> bytes:
        """Up to `length` bytes; fewer only at the end."""


@dataclass(frozen=True)
class LocalFile:
    path: str

    @property
    def size(self) -> int:
        return os.path.getsize(self.path)

    def read(self, offset: int, length: int) -> bytes:
        with open(self.path, "rb") as file:
            file.seek(offset)
            return file.read(length)


@dataclass(frozen=True)
class Slice:
    whole: Blob
    start: int
    size: int

    def read(self, offset: int, length: int) -> bytes:
        return self.whole.read(self.start + offset, max(0, min(length, self.size - offset)))


class Joined:
    """Parts end to end."""

    def __init__(self, parts: Sequence[Blob]) -> None:
        self._parts = parts
        self._starts = [0, *itertools.accumulate(part.size for part in parts)]
        self.size = self._starts[-1]

    def read(self, offset: int, length: int) -> bytes:
        pieces = []
        for index in range(bisect.bisect_right(self._starts, offset) - 1, len(self._parts)):
            if length <= 0:
                break
            pieces.append(self._parts[index].read(max(0, offset - self._starts[index]), length))
            length -= len(pieces[-1])
        return b"".join(pieces)


class Inflated:
    """A deflate stream. The decompressor's state is kept at every block, so a seek costs one block, not a restart."""

    BLOCK = 16 * 2**20  # 40 KB of state for each: about 220 MB for all of EyePACS

    def __init__(self, deflated: Blob, size: int) -> None:
        self._deflated = deflated
        self.size = size
        self._marks = [(0, zlib.decompressobj(-zlib.MAX_WBITS))]
        self._lock = threading.Lock()

    def read(self, offset: int, length: int) -> bytes:
        end = min(offset + length, self.size)
        pieces = []
        for index in range(offset // self.BLOCK, -(-end // self.BLOCK)):
            start = index * self.BLOCK
            with self._lock:
                while len(self._marks) <= index:
                    self._inflate(len(self._marks) - 1)
                pieces.append(_recent_block(self, index)[max(offset - start, 0) : end - start])
        return b"".join(pieces)

    def _inflate(self, index: int) -> bytes:
        position, saved = self._marks[index]
        state = saved.copy()
        pieces, wanted = [], min(self.BLOCK, self.size - index * self.BLOCK)
        while wanted:
            chunk = self._deflated.read(position, wanted + 4096)
            pieces.append(state.decompress(chunk, wanted))
            if not pieces[-1] and (not chunk or state.eof):
                raise EOFError("a compressed part ends early")
            wanted -= len(pieces[-1])
            position += len(chunk) - len(state.unconsumed_tail)
        if len(self._marks) == index + 1:
            self._marks.append((position, state))
        return b"".join(pieces)


@lru_cache(maxsize=8)
def _recent_block(stream: Inflated, index: int) -> bytes:
    return stream._inflate(index)


class BlobFile(io.RawIOBase):
    """A blob as the seekable file that `zipfile` wants."""

    def __init__(self, blob: Blob) -> None:
        self._blob, self._position = blob, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._blob.size)[whence]
        if position < 0:
            raise OSError("seek before the start")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        data = self._blob.read(self._position, len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
