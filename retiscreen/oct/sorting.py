"""Sorting the files of a folder into scans. Each file is in a scan, or is listed with the reason why not."""

import io
import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath
from typing import Literal

from retiscreen.errors import NoInputs, Unreadable, some_of
from retiscreen.io.blobs import BlobFile
from retiscreen.io.dicom import is_dicom
from retiscreen.io.files import Entry, Files, may_be_photograph
from retiscreen.io.predictions import is_output_picture
from retiscreen.oct import sequences
from retiscreen.oct.formats import dicom, heidelberg_xml, pictures, research, zeiss
from retiscreen.oct.formats.pages import decoding
from retiscreen.oct.sources import ALWAYS_WHOLE, Contents, Other, Source, without_suffix
from retiscreen.parallel import in_order

_DOCUMENTS = (".pdf", ".doc", ".docx", ".log")
_BEGINNING = 2**16  # bytes, which hold most headers
_FEWEST_BESIDE = 3  # B-scans of a sequence that lies beside a longer one

Header = pictures.Header | dicom.Header | bytes | Unreadable
"""What a look at a file's beginning found. For other kinds than pictures and DICOM, that beginning itself."""


def sort_files(files: Files, root: str, as_outlines: bool = False) -> Contents:
    """All the files at `root`, but hidden ones and the masks and overlays of earlier results."""
    entries = [entry for entry in files.walk(root) if not is_output_picture(entry.location)]
    by_folder: defaultdict[str, dict[Entry, Header]] = defaultdict(dict)
    for entry, header in zip(entries, in_order(partial(_header, files), entries), strict=True):
        by_folder[posixpath.dirname(entry.name)][entry] = header
    is_one_file = [entry.location for entry in entries] == [root]
    top = "" if is_one_file else PurePosixPath(root).stem or "volume"
    found = {}
    above_scans: set[str] = set()
    for path in sorted(by_folder, key=len, reverse=True):
        folder = _Folder(files, path, path or top, by_folder[path], as_outlines)
        found[path] = folder.sort(path in above_scans)
        above = path
        while found[path].sources and above:
            above = posixpath.dirname(above)
            above_scans.add(above)
    sources = [replace(source, is_outline=as_outlines) for path in by_folder for source in found[path].sources]
    return Contents(sources, [other for path in by_folder for other in found[path].others])


def sort_inputs(files: Files, roots: Iterable[str]) -> Contents:
    """Likewise for several places. A file that one's index names is not listed again for another."""
    parts = [sort_files(files, root) for root in roots]
    sources = [source for part in parts for source in part.sources]
    taken = {location for source in sources for location in source.locations}
    others = {other.location: other for part in parts for other in part.others if other.location not in taken}
    if not sources and not others:
        raise NoInputs("the inputs hold no OCT volumes")
    return Contents(sources, list(others.values()))


class _NamedFile(BlobFile):
    name = ""
    """pydicom asks every buffered file for one."""


def _header(files: Files, entry: Entry) -> Header:
    try:
        with decoding(entry.location):
            blob = files.blob(entry.location)
            if not blob.size:
                raise OSError("it is empty")
            file = io.BufferedReader(_NamedFile(blob), _BEGINNING)
            beginning = file.peek()
            if is_dicom(beginning):
                return dicom.read_header(file)
            if entry.name.lower().endswith((*pictures.SUFFIXES, *dicom.SUFFIXES)):
                return pictures.read_header(file)
            return beginning if entry.name.lower().endswith((heidelberg_xml.SUFFIX, ".mhd", ".mha")) else b""
    except Unreadable as error:
        return error


class _Folder:
    """The files of one folder. Each step takes those that it knows."""

    def __init__(self, files: Files, path: str, name: str, headers: dict[Entry, Header], as_outlines: bool) -> None:
        self._files = files
        self._path = path
        self._name = name
        self._as_outlines = as_outlines
        self._entries = {posixpath.basename(entry.name): entry for entry in headers}
        self._headers = {posixpath.basename(entry.name): header for entry, header in headers.items()}
        self._left = dict.fromkeys(self._entries)
        self._by_lower_case = {name.lower(): name for name in self._entries}
        self._contents = Contents()
        self._series: list[Source] = []
        """Scans with a file for each B-scan. If there is only one, it is named after the folder."""

    def sort(self, has_scans_below: bool) -> Contents:
        for name in self._entries:
            if name in self._left:
                self._take_by_kind(name)
        self._take_dicom_series()
        self._take_pictures(is_alone=not (has_scans_below or self._series or self._contents.sources))
        for name in list(self._left):
            self._take_unknown(name)
        is_lone_file = self._contents.sources and self._series and len(self._series[0].locations) == 1
        if len(self._series) == 1 and self._name and not is_lone_file:
            self._series = [replace(self._series[0], name=self._name)]
        self._contents.sources[:0] = self._series
        return self._contents

    def _take_by_kind(self, name: str) -> None:
        header, lower = self._headers[name], name.lower()
        if isinstance(header, dicom.Header):
            if header.instead:
                self._set_aside([name], header.instead)
            elif header.frames > 1:
                self._add_whole(name)
        elif isinstance(header, bytes) and heidelberg_xml.is_index(header):
            self._take_export(name)
        elif lower.endswith(research.METAIMAGE_SUFFIXES):
            self._take_metaimage(name)
        elif lower.endswith(zeiss.COMPANIONS):
            self._set_aside([name], "a localiser or extra scan of a Cirrus export")
        elif lower.endswith(zeiss.SUFFIX):
            self._take_cube(name)
        elif lower.endswith(ALWAYS_WHOLE) or (isinstance(header, pictures.Header) and header.has_more_pages):
            self._add_whole(name)

    def _take_export(self, index: str) -> None:
        stem = posixpath.splitext(index)[0]
        location = self._entries[index].location
        try:
            with decoding(location):
                all_series = heidelberg_xml.read_index(self._files.read(location))
        except Unreadable as error:
            self._series.append(self._source(stem, [index], fault=str(error)))
            return
        scans = {part: series for part, series in enumerate(all_series) if series.bscans}
        for part, series in scans.items():
            name = stem if len(scans) == 1 else f"{stem}-{part + 1}"
            self._series.append(replace(self._with_named(name, index, series.bscans), part=part))
        others = [self._by_lower_case.get(name.lower(), "") for series in all_series for name in series.others]
        self._set_aside(others, "a localiser or map")
        self._set_aside([index], "the index of an export with no B-scans")

    def _take_metaimage(self, name: str) -> None:
        header = self._headers[name]
        try:
            with decoding(name):
                voxels = research.data_file(header) if isinstance(header, bytes) else None
        except Unreadable as error:
            self._contents.sources.append(self._source(without_suffix(name), [name], fault=str(error)))
            return
        is_retouch = research.RETOUCH_SCAN in self._entries and research.RETOUCH_OUTLINES in self._entries
        unwanted = research.RETOUCH_SCAN if self._as_outlines else research.RETOUCH_OUTLINES
        if is_retouch and name == unwanted:
            self._set_aside([name, voxels or ""], "the scan itself" if self._as_outlines else "outlines of the scan")
            return
        volume = research.RETOUCH_SCAN if is_retouch and name == research.RETOUCH_OUTLINES else name
        self._contents.sources.append(self._with_named(without_suffix(volume), name, [voxels] if voxels else []))

    def _take_cube(self, name: str) -> None:
        lower = name.lower()
        corrected = lower.removesuffix(zeiss.UNCORRECTED) + zeiss.CORRECTED
        if lower.endswith(zeiss.UNCORRECTED) and corrected in self._by_lower_case:
            self._set_aside([name], f"the uncorrected copy of {self._by_lower_case[corrected]}")
            return
        length = self._files.blob(self._entries[name].location).size if isinstance(self._headers[name], bytes) else 0
        if zeiss.cube_shape(name, length):
            self._add_whole(name)
        else:
            reason = "not a Cirrus cube by its length, and its name gives no size such as `Cube 512x128`"
            self._set_aside([name], reason, "unreadable")

    def _take_dicom_series(self) -> None:
        by_series: defaultdict[str, dict[str, int | None]] = defaultdict(dict)
        for name in self._left:
            header = self._headers[name]
            if isinstance(header, dicom.Header):
                by_series[header.series][name] = header.instance
        damaged = sequences.by_pattern(name for name in self._left if isinstance(self._headers[name], Unreadable))
        for instances in by_series.values():
            names = list(instances)
            patterns = sequences.by_pattern(names)
            numbers = [number for number in instances.values() if number is not None]
            if not numbers and len(patterns) == 1:
                numbers = sequences.numbers_in(names) or []
            if len(set(numbers)) < len(names):
                numbers = []
            # A file that is cut in its header says nothing of its series, which must not pass for whole without it.
            cut = [name for pattern in patterns for name in damaged.pop(pattern, [])]
            fault = str(self._headers[cut[0]]) if cut else ""
            self._series.append(self._source(without_suffix(names[0]), [*names, *cut], numbers, fault))

    def _take_pictures(self, is_alone: bool) -> None:
        names = [name for name in self._left if name.lower().endswith(pictures.SUFFIXES)]
        groups = sequences.by_pattern(names)
        for pattern, group in list(groups.items()):
            # With no sound one among them, TIFF files may each have been a whole volume.
            if all(name.lower().endswith(pictures.TIFF_SUFFIXES) and self._size(name) is None for name in group):
                del groups[pattern]
        others = [pattern for pattern in groups if sequences.names_no_bscan(pattern)]
        for pattern in others if len(others) < len(groups) or not is_alone else []:
            self._set_aside(groups.pop(pattern), "a localiser or preview, by its name")

        names = [name for group in groups.values() for name in group]
        longest = max(map(len, groups.values()), default=0)
        shortest = max(2, min(longest, _FEWEST_BESIDE))
        runs = {pattern: group for pattern, group in groups.items() if len(group) >= shortest}
        runs = {pattern: group for pattern, group in runs.items() if sequences.numbers_in(group)}
        in_runs = sum(map(len, runs.values()))
        if len(names) == 1 and is_alone:
            stem = posixpath.splitext(names[0])[0]
            self._series.append(self._source(stem, names, sequences.numbers_in(names) or [1]))
        elif len(names) > 1 and (2 * in_runs <= len(names) or sequences.are_codes(names)):
            self._take_unordered(names, is_alone)
        else:
            for pattern, group in runs.items():
                self._take_sequence(pattern, group)
            lone = "a lone picture beside scans: if it is a B-scan, give it a folder of its own"
            self._set_aside(names, "its name is not in the sequence of the B-scans" if runs else lone)

    def _take_sequence(self, pattern: str, names: list[str]) -> None:
        numbers = dict(zip(names, sequences.numbers_in(names) or [], strict=True))
        usual, count = Counter(map(self._size, names)).most_common(1)[0]
        for end in {min(names, key=numbers.__getitem__), max(names, key=numbers.__getitem__)}:
            size = self._size(end)
            if count > 1 and size and size != usual and size[0] == size[1]:
                self._set_aside([end], "a localiser: it is square, unlike the B-scans that it is numbered with")
                del numbers[end]
        self._series.append(self._source(pattern, list(numbers), list(numbers.values())))

    def _take_unordered(self, names: list[str], is_alone: bool) -> None:
        reason = (
            f"the names of the pictures are not a sequence ({some_of(names)}), so their order is unknown: "
            "number them, keep a Heidelberg export's XML beside them, or give each single B-scan a folder"
        )
        if is_alone:
            self._series.append(self._source("", names, fault=reason))
        else:
            self._set_aside(names, reason, "unreadable")

    def _take_unknown(self, name: str) -> None:
        header, lower = self._headers[name], name.lower()
        if lower.endswith((*pictures.TIFF_SUFFIXES, *dicom.SUFFIXES)):
            self._add_whole(name)  # which reading will find damaged
        elif lower.endswith(_DOCUMENTS) or not may_be_photograph(name):
            self._set_aside([name], "a document or table")
        elif isinstance(header, Unreadable):
            self._set_aside([name], str(header), "unreadable")
        else:
            self._set_aside([name], "not of a format that is read: export it as DICOM, TIFF or NIfTI", "unreadable")

    def _size(self, name: str) -> tuple[int, int] | None:
        header = self._headers[name]
        return header.size if isinstance(header, pictures.Header) else None

    def _add_whole(self, name: str) -> None:
        self._contents.sources.append(self._source(without_suffix(name), [name]))

    def _with_named(self, volume: str, index: str, named: list[str]) -> Source:
        """The scan of an index and the files that it names, which Windows may have spelt in another case."""
        return self._source(volume, [index, *(self._by_lower_case.get(name.lower(), name) for name in named)])

    def _source(self, volume: str, names: list[str], numbers: list[int] | None = None, fault: str = "") -> Source:
        for name in names:
            self._left.pop(name, None)
        folder = self._entries[names[0]].location.removesuffix(names[0])
        locations = [folder + name for name in names]
        return Source(posixpath.join(self._path, volume), locations, numbers, fault=fault)

    def _set_aside(
        self, names: Iterable[str], reason: str, status: Literal["set_aside", "unreadable"] = "set_aside"
    ) -> None:
        """Those of them that are still left."""
        for name in names:
            if name in self._left:
                del self._left[name]
                entry = self._entries[name]
                self._contents.others.append(Other(entry.name, entry.location, status, reason))
