"""Zip archives read in place, also when they are split into parts or lie inside other archives."""

import io
import re
import struct
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from retiscreen.errors import RetiscreenError
from retiscreen.io.blobs import Blob, BlobFile, Inflated, Joined, Slice

DAMAGE = (zipfile.BadZipFile, zlib.error, struct.error, EOFError)
_PART = re.compile(r"(.+\.zip)\.(\d{3})", re.IGNORECASE)
_LOCAL_HEADER = struct.Struct("<4s22xHH")  # signature, then the lengths of the name and the extra field


@dataclass(frozen=True, slots=True)
class Member:
    archive: Blob
    info: zipfile.ZipInfo

    def read(self) -> bytes:
        """The whole member, checked against its CRC."""
        packed = self._packed()
        return zipfile.ZipExtFile(io.BytesIO(packed.read(0, packed.size)), "r", self.info).read()

    def blob(self) -> Blob:
        if self.info.compress_type == zipfile.ZIP_STORED:
            return self._packed()
        if self.info.compress_type == zipfile.ZIP_DEFLATED:
            return Inflated(self._packed(), self.info.file_size)
        raise RetiscreenError(f"{self.info.filename} is not stored or deflated: unpack the archive that holds it")

    def _packed(self) -> Blob:
        start = self.info.header_offset
        signature, name, extra = _LOCAL_HEADER.unpack(self.archive.read(start, _LOCAL_HEADER.size))
        if signature != b"PK\x03\x04":
            raise zipfile.BadZipFile(f"no header where {self.info.filename} should start")
        return Slice(self.archive, start + _LOCAL_HEADER.size + name + extra, self.info.compress_size)


def is_archive(name: str) -> bool:
    return name.lower().endswith(".zip") or _PART.fullmatch(name) is not None


def members(files: Mapping[str, Blob]) -> dict[str, Member]:
    """Everything inside these archives and parts, by its name in the innermost archive."""
    found: dict[str, Member] = {}
    parts: defaultdict[str, dict[int, Blob]] = defaultdict(dict)

    def unpack(name: str, blob: Blob) -> None:
        if part := _PART.fullmatch(PurePosixPath(name).name):
            parts[part[1]].setdefault(int(part[2]), blob)
            return
        for member in _listing(blob, f"{name} is damaged or cut short: fetch it again"):
            if is_archive(member.info.filename):
                unpack(member.info.filename, member.blob())
            else:
                found[member.info.filename] = member

    for name, blob in files.items():
        unpack(name, blob)
    for name, numbered in parts.items():
        last = max(numbered)
        advice = f"{name} has no end: fetch the parts after {name}.{last:03}, or that part again if it is the last"
        found.update((member.info.filename, member) for member in _listing(_join(name, numbered), advice))
    return found


def _join(name: str, parts: Mapping[int, Blob]) -> Blob:
    last = max(parts)
    full_size = max(part.size for part in parts.values())
    for number in range(1, last):
        if number not in parts:
            raise RetiscreenError(f"{name}.{number:03} is missing: fetch it into the same folder")
        if parts[number].size < full_size:
            sizes = f"{parts[number].size:,} of {full_size:,} bytes"
            raise RetiscreenError(f"{name}.{number:03} is cut short ({sizes}): fetch it again")
    return Joined([parts[number] for number in range(1, last + 1)])


def _listing(archive: Blob, advice: str) -> Iterator[Member]:
    try:
        with zipfile.ZipFile(io.BufferedReader(BlobFile(archive))) as opened:
            entries = opened.infolist()
    except DAMAGE:
        raise RetiscreenError(advice) from None
    # zipfile shifts every offset to fit, so missing bytes show as members that start before the file does.
    if any(entry.header_offset < 0 for entry in entries):
        raise RetiscreenError(advice.split()[0] + " lacks some of its bytes: a part is cut short, so fetch it again")
    return (Member(archive, e) for e in entries if not e.is_dir() and not e.filename.startswith("__MACOSX/"))
