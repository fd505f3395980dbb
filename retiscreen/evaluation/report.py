"""One self-contained page for a clinical reader."""

from typing import Any, NamedTuple

import cv2
import numpy as np
import pandas as pd

from retiscreen.data.crop_set import CropSet
from retiscreen.data.grades import is_referable
from retiscreen.data.inventory import EYEPACS
from retiscreen.evaluation.charts import charts
from retiscreen.evaluation.data_summary import TITLES, sources_of
from retiscreen.evaluation.figures import Metrics
from retiscreen.evaluation.summary import FLOORS, as_screened
from retiscreen.fundus.lesions import LESION_KINDS
from retiscreen.prediction.finding import lesions_by_kind
from retiscreen.prediction.predictor import Predictor
from retiscreen.prediction.reading import Reading
from retiscreen.promotion.candidate import VERDICT_PAGE
from retiscreen.reporting.page import data_url, jpeg_url, page
from retiscreen.reporting.pictures import COLOURS, outlined, outlined_by_kind, tinted

# Accuracy, F1 and AUROC from Table 1 of Zhu et al.
PAPER = {
    "ResNet38": {"val": (0.931, 0.809, 0.954), "test": (0.928, 0.805, 0.950)},
    "ResNet38 + patch MIL": {"val": (0.936, 0.818, 0.957), "test": (0.932, 0.810, 0.953)},
    "ResNet38 + SEAM + MIL": {"val": (0.939, 0.829, 0.961), "test": (0.936, 0.823, 0.958)},
}
OFFICIAL_SPLIT = {"val": 10_906, "test": 42_670}
_WORST, _EXAMPLES, _SET_ASIDE_ROWS = 6, 3, 50
_REFUSED_SHOWN, _REFUSED_SIDE = 6, 256


def report_page(
    metrics: Metrics,
    plots: dict[str, pd.DataFrame],
    scores: pd.DataFrame,
    crops: CropSet,
    predictor: Predictor,
    shows_verdict: bool,
) -> bytes:
    description = predictor.bundle.description
    split = "test" if metrics.test else "val"
    ranked = scores[(scores["split"] == split) & (scores["status"] == "ok")].sort_values("probability")
    truth = is_referable(ranked)
    screened = as_screened(scores[scores["split"] == split])
    aside = crops.rows[crops.rows["status"] != "ok"]
    gallery = _Gallery(crops, predictor)
    drawn = charts(plots, metrics, pd.DataFrame(description.lineage.curves))

    return page(
        "evaluation/report.html.jinja",
        metrics=metrics,
        split=split,
        floors=FLOORS,
        model=description,
        verdict_page=VERDICT_PAGE if shows_verdict else None,
        source_titles=TITLES,
        sources=[source.exact() for source in sources_of(crops.rows)],
        corrected=int(screened["corrected"].sum()),
        checksum=predictor.bundle.checksum,
        paper=PAPER if is_official(scores) else None,
        charts={title: data_url(svg, "svg+xml") for title, svg in drawn.items()},
        examples=[gallery.panels(row) for row in ranked[truth & ranked["referred"]][::-1].head(_EXAMPLES).itertuples()],
        misses=[gallery.case(row) for row in ranked[truth & ~ranked["referred"]].head(_WORST).itertuples()],
        alarms=[gallery.case(row) for row in ranked[~truth & ranked["referred"]][::-1].head(_WORST).itertuples()],
        colours=dict(zip(LESION_KINDS, COLOURS, strict=True)) if gallery.shows_kinds else {},
        refusals=[gallery.refusal(name, rows, len(screened)) for name, rows in _by_defect(screened).items()],
        aside=aside.head(_SET_ASIDE_ROWS).to_dict("records"),
        aside_count=len(aside),
        input_count=len(crops),
    )


def is_official(scores: pd.DataFrame) -> bool:
    return bool((scores["table"] == EYEPACS).all()) and scores["split"].value_counts().to_dict() == OFFICIAL_SPLIT


def _by_defect(screened: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Rows with anything wrong, by the words that open their reason. The commonest come first."""
    poor = screened[screened["reason"] != ""]
    defect = poor["reason"].str.split(":").str[0].mask(poor["status"] == "unreadable", "unreadable")
    return {str(name): poor[defect == name] for name in defect.value_counts().index}


class _Refusal(NamedTuple):
    defect: str
    refused: int
    share: float
    referable: int
    """Of those refused, by the table's grade."""
    referred: int
    """Others with this defect, in which disease was plain."""
    pictures: dict[str, str]
    """Data URLs by image."""


class _Case(NamedTuple):
    image: str
    caption: str
    pictures: dict[str, str]
    """Data URLs by title."""


class _Gallery:
    def __init__(self, crops: CropSet, predictor: Predictor) -> None:
        self._crops = crops
        self._predictor = predictor
        self.shows_kinds = False

    def case(self, row: Any) -> _Case:
        crop = self._crops.crop(row)
        return _case(row, {"Outlines": self._outlined(crop.pixels(), self._predictor.reader.read(crop))})

    def refusal(self, defect: str, rows: pd.DataFrame, total: int) -> _Refusal:
        refused = rows[rows["status"] != "ok"]
        shown = refused[refused["status"] == "ungradable"].head(_REFUSED_SHOWN)
        pictures = {str(row.image): jpeg_url(self._small(row)) for row in shown.itertuples()}
        referable = int(is_referable(refused).sum())
        return _Refusal(defect, len(refused), len(refused) / total, referable, len(rows) - len(refused), pictures)

    def _small(self, row: Any) -> np.ndarray:
        pixels = self._crops.crop(row).pixels()[..., :3]
        return cv2.resize(pixels, (_REFUSED_SIDE, _REFUSED_SIDE), interpolation=cv2.INTER_AREA)

    def panels(self, row: Any) -> _Case:
        """The paper's Figure 3, and the final outline."""
        crop = self._crops.crop(row)
        pixels = crop.pixels()[..., :3]
        reading = self._predictor.reader.read(crop)
        panels = {"Photograph": pixels}
        for name, coarse in reading.maps.items():
            enlarged = cv2.resize(coarse, pixels.shape[:2], interpolation=cv2.INTER_LINEAR)
            panels[name] = tinted(pixels, coarse)
            panels[f"{name}, above half its peak"] = outlined(pixels, enlarged > coarse.max() / 2)
        return _case(row, panels | {"Exported outline": self._outlined(pixels, reading)})

    def _outlined(self, pixels: np.ndarray, reading: Reading) -> np.ndarray:
        marked = reading.evidence >= self._predictor.decisions.mask_level_of(reading.evidence)
        if reading.kinds is None:
            return outlined(pixels, marked)
        self.shows_kinds = True
        return outlined_by_kind(pixels, lesions_by_kind(marked, reading.kinds)[0])


def _case(row: Any, pictures: dict[str, np.ndarray]) -> _Case:
    label = f"Grade {row.grade}" if pd.notna(row.grade) else "Referable" if row.referable else "Not referable"
    urls = {title: jpeg_url(pixels) for title, pixels in pictures.items()}
    return _Case(row.image, f"{label}, probability {row.probability:.2f}", urls)
