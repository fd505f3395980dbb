"""Whether the names of some files count B-scans."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

_DIGITS = re.compile(r"\d+")
_HEXADECIMAL = re.compile(r"[0-9A-Fa-f]{8}")
_NOT_BSCAN_WORDS = {"ir", "nir", "slo", "fundus", "enface", "localiser", "localizer", "preview", "thumb", "thumbnail"}


def by_pattern(paths: Iterable[str]) -> dict[str, list[str]]:
    """By their name without its suffix, and with `#` for each number."""
    groups = defaultdict(list)
    for path in paths:
        groups[_DIGITS.sub("#", PurePosixPath(path).stem.lower())].append(path)
    return dict(groups)


def numbers_in(paths: Sequence[str]) -> list[int] | None:
    """Of names with one pattern: the number that changes. If several do, as a time may, the last must have no gaps."""
    fields = zip(*(map(int, _DIGITS.findall(PurePosixPath(path).stem)) for path in paths), strict=True)
    numbers = [list(field) for field in fields]
    changing = [field for field in numbers if len(set(field)) > 1] or numbers[-1:]
    if not changing:
        return None
    last = changing[-1]
    has_no_gaps = sorted(last) == list(range(min(last), min(last) + len(last)))
    return last if len(changing) == 1 or has_no_gaps else None


def are_codes(paths: Sequence[str]) -> bool:
    """Whether most are named as Heidelberg names the pictures of an export, where digits count nothing."""
    codes = [stem for stem in (PurePosixPath(path).stem for path in paths) if _HEXADECIMAL.fullmatch(stem)]
    # `b0000001` may begin a sequence.
    return 2 * len(codes) > len(paths) and any(re.search(r"\d[A-Fa-f]", code) for code in codes)


def names_no_bscan(pattern: str) -> bool:
    return not _NOT_BSCAN_WORDS.isdisjoint(re.findall("[a-z]+", pattern))
