"""Finding and reading input files by location: a path, or `ROOT::NAME` for a member of the archives under a root."""

import errno
import os
import threading
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from retiscreen.errors import RetiscreenError, Unreadable
from retiscreen.io import archives
from retiscreen.io.blobs import Blob, LocalFile

INSIDE = "::"
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".dcm", ".dicom", ".bmp", ".ppm", ".pgm", ".pnm"),
    *(".webp", ".jp2", ".j2k", ".jpf", ".jpx", ".gif", ".avif", ".qoi", ".pcx", ".sgi", ".ras", ".tga"),
)
_NOT_PHOTOGRAPHS = (
    *(".csv", ".tsv", ".xlsx", ".xls", ".ods", ".txt", ".md", ".json", ".xml", ".yaml", ".html", ".db", ".ini"),
)
MAX_FILE_BYTES = 2**30
_FAULTS_OF_ONE_FILE = (errno.EACCES, errno.EPERM, errno.EISDIR, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG)


class Entry(NamedTuple):
    location: str
    name: str
    """The path below the root that was listed."""


class Files:
    """Local files, with relative paths taken from `base`. A subclass adds remote ones."""

    def __init__(self, base: Path = Path()) -> None:
        self._base = os.fspath(base)
        self._members: dict[str, dict[str, archives.Member]] = {}
        self._lock = threading.Lock()

    def local(self, location: str) -> str:
        return os.path.join(self._base, os.path.expanduser(location))

    def walk(self, root: str) -> Iterator[Entry]:
        """The files below a folder in a fixed order, or the one file. Hidden files are no one's photographs."""
        top = self.local(root)
        if os.path.isfile(top):
            yield Entry(root, os.path.basename(root))
            return
        if not os.path.isdir(top):
            raise RetiscreenError(f"{root} does not exist")
        seen = set()
        for folder, folders, names in os.walk(top, followlinks=True, onerror=_refuse):
            real = os.path.realpath(folder)
            if real in seen:
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            below = os.path.join(folder[len(top) :].lstrip("/"), "")
            prefix = os.path.join(root, below)
            yield from (Entry(prefix + name, below + name) for name in sorted(names) if not name.startswith("."))

    def blob(self, location: str) -> Blob:
        return LocalFile(self.local(location))

    def stamp(self, location: str) -> str:
        """Cheap to get, and different after any write. Empty for a file that `read` will call unreadable."""
        try:
            status = os.stat(self.local(location))
        except OSError:
            return ""
        return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"

    def modified(self, location: str) -> datetime:
        return datetime.fromtimestamp(os.path.getmtime(self.local(location)), UTC)

    def digest(self, location: str) -> str:
        """Changes with the content, and begins with its size. A subclass may have one that is cheaper to get."""
        return self.checksum(location)

    def checksum(self, location: str) -> str:
        """Equal for equal files wherever they lie, in the form that a zip directory gives for free."""
        root, _, name = location.rpartition(INSIDE)
        if self._is_member(location):
            info = self.members(root)[name].info
            return f"{info.file_size}-{info.CRC:08x}"
        return checksum_of(self.read(location))

    def members(self, root: str) -> dict[str, archives.Member]:
        with self._lock:
            if root not in self._members:
                packed = (entry for entry in self.walk(root) if archives.is_archive(entry.name))
                self._members[root] = archives.members({entry.name: self.blob(entry.location) for entry in packed})
            return self._members[root]

    def read(self, location: str) -> bytes:
        """The whole file, or `Unreadable`."""
        if not location:
            raise Unreadable("the file is missing")
        try:
            if self._is_member(location):
                root, _, name = location.rpartition(INSIDE)
                return self.members(root)[name].read()
            blob = self.blob(location)
            size = blob.size
            if size > MAX_FILE_BYTES:
                raise Unreadable(f"over the limit of {MAX_FILE_BYTES // 2**30} GiB a file")
            return blob.read(0, size) if size else b""  # opening a named pipe would wait for ever
        except FileNotFoundError:
            raise Unreadable("the file is missing") from None
        except OSError as error:
            if error.errno not in _FAULTS_OF_ONE_FILE:
                raise
            raise Unreadable(f"cannot be opened ({error.strerror})") from None
        except archives.DAMAGE as error:
            raise Unreadable(f"damaged in its archive ({error})") from None

    def _is_member(self, location: str) -> bool:
        return INSIDE in location and not os.path.lexists(self.local(location))


def _refuse(error: OSError) -> None:
    raise RetiscreenError(f"{error.filename} cannot be listed ({error.strerror})")


def without_suffix(name: str) -> str:
    return name.rpartition(".")[0] if name.lower().endswith(IMAGE_SUFFIXES) else name


def stem_path(path: str) -> str:
    """With forward slashes, and without an image's suffix."""
    return without_suffix(path.replace("\\", "/"))


def checksum_of(data: bytes) -> str:
    return f"{len(data)}-{zlib.crc32(data):08x}"


def may_be_photograph(name: str) -> bool:
    """True for an unknown suffix too, so that a photograph is at worst unreadable, and never passed over."""
    return not name.lower().endswith(_NOT_PHOTOGRAPHS)
