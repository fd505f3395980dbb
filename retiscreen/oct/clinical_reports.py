"""Reports: which finding lies where, in words from the vocabulary."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from retiscreen.errors import RetiscreenError
from retiscreen.io.sheets import Form, Sheet, read_sheets, without_placeholders
from retiscreen.oct.details import VOLUME_TITLES, as_numbers, key_of
from retiscreen.oct.settings import Vocabulary, plain

LAYERS = 4
ZONES = ("near", "far")
REGIONS = [f"layer{layer + 1}_{zone}" for layer in range(LAYERS) for zone in ZONES]
_TITLES = {
    "volume": VOLUME_TITLES,
    "bscan": ("bscan", "(bscan|slice)(no|nr|number)?"),
    "finding": ("finding", "findings"),
    "where": ("where", "location", "region"),
}
_FORM = Form(_TITLES, needed=[("volume",), ("finding",)])


@dataclass(frozen=True)
class Statement:
    """One row of a report."""

    row: int
    bscan: int | None
    """None if it speaks of the whole volume."""
    finding: int | None
    """None if it says that there is nothing."""
    layers: tuple[int, ...] = ()
    """Counted from 0."""
    zones: tuple[int, ...] = ()

    @property
    def regions(self) -> np.ndarray:
        """Whether it names each of `REGIONS`."""
        return np.outer(np.isin(range(LAYERS), self.layers), np.isin(range(len(ZONES)), self.zones)).ravel()


def statements_on(bscan: int, report: list[Statement]) -> list[Statement]:
    """Those of a volume's report that speak of one B-scan. With none, nothing is known of it."""
    own = [statement for statement in report if statement.bscan == bscan]
    if own and own[0].finding is None:
        return own
    return own + [statement for statement in report if statement.bscan is None]


def read_reports(data: bytes, name: str, vocabulary: Vocabulary) -> dict[str, list[Statement]]:
    """By `key_of` the volume. A row that names no layer, or no distance, means any."""
    reports: defaultdict[str, list[Statement]] = defaultdict(list)
    for sheet in read_sheets(data, name, _FORM):
        for volume, statement in zip(sheet.cells["volume"], _statements(sheet, vocabulary), strict=True):
            reports[key_of(volume)].append(statement)
    for report in reports.values():
        _check_agreement(report, name)
    return dict(reports)


def _statements(sheet: Sheet, vocabulary: Vocabulary) -> Iterator[Statement]:
    findings: dict[str, int | None] = dict.fromkeys(map(plain, vocabulary.nothing))
    for index, (finding, others) in enumerate(vocabulary.findings.items()):
        findings |= dict.fromkeys(map(plain, [finding, *others]), index)
    layers = {plain(term): quarters for term, quarters in vocabulary.layers.items()}
    zones = {plain(term): zone for zone, terms in enumerate((vocabulary.near, vocabulary.far)) for term in terms}

    bscans = as_numbers(sheet, "bscan")
    sheet.refuse(bscans % 1 > 0, "has a bscan that is not a whole number")
    texts = (sheet.cells["finding"] + ";" + without_placeholders(sheet.cells["where"])).str.normalize("NFKC")
    for row, bscan, text in zip(sheet.cells.index, bscans, texts, strict=True):
        finding, *places = map(plain, re.split(r"[,;]|\band\b", text, flags=re.IGNORECASE))
        places = [place for place in places if place]
        unknown = [place for place in places if place not in layers and place not in zones]
        at = f"{sheet.name}: row {row}"
        if finding not in findings:
            raise RetiscreenError(f"{at} has finding {finding!r}, which is not one of {', '.join(findings)}")
        if unknown:
            raise RetiscreenError(f"{at} has place {unknown[0]!r}, which is not one of {', '.join(layers | zones)}")
        if findings[finding] is None and places:
            raise RetiscreenError(f"{at} gives a place for {finding!r}, which is said of a whole scan")
        named_layers = sorted({layer - 1 for place in places for layer in layers.get(place, ())}) or range(LAYERS)
        named_zones = sorted({zones[place] for place in places if place in zones}) or range(len(ZONES))
        number = None if np.isnan(bscan) else int(bscan)
        yield Statement(row, number, findings[finding], tuple(named_layers), tuple(named_zones))


def _check_agreement(report: list[Statement], name: str) -> None:
    clear = {statement.bscan: statement.row for statement in report if statement.finding is None}
    for statement in report:
        other = clear.get(None) or clear.get(statement.bscan)
        if other and statement.finding is not None:
            raise RetiscreenError(
                f"{name}: row {statement.row} reports fluid where row {other} says that there is none"
            )
