"""One self-contained page for a clinical reader."""

from pathlib import Path
from typing import Any

import cv2
import pandas as pd

from retiscreen.data.crop_set import CropSet
from retiscreen.data.grades import is_referable
from retiscreen.data.inventory import EYEPACS
from retiscreen.evaluation.charts import charts
from retiscreen.evaluation.summary import FLOORS
from retiscreen.prediction.predictor import Predictor
from retiscreen.reporting.page import data_url, jpeg_url, write_page
from retiscreen.reporting.phrases import Figures
from retiscreen.reporting.pictures import outlined, tinted

# Accuracy, F1 and AUROC from Table 1 of Zhu et al.
PAPER = {
    "ResNet38": {"val": (0.931, 0.809, 0.954), "test": (0.928, 0.805, 0.950)},
    "ResNet38 + patch MIL": {"val": (0.936, 0.818, 0.957), "test": (0.932, 0.810, 0.953)},
    "ResNet38 + SEAM + MIL": {"val": (0.939, 0.829, 0.961), "test": (0.936, 0.823, 0.958)},
}
OFFICIAL_SPLIT = {"val": 10_906, "test": 42_670}
_WORST, _EXAMPLES, _SET_ASIDE_ROWS = 6, 3, 50


def write_report(
    path: Path,
    metrics: Figures,
    plots: dict[str, pd.DataFrame],
    scores: pd.DataFrame,
    crops: CropSet,
    predictor: Predictor,
) -> None:
    description = predictor.bundle.description
    split = "test" if "test" in metrics else "val"
    ranked = scores[(scores["split"] == split) & (scores["status"] == "ok")].sort_values("probability")
    truth = is_referable(ranked)
    aside = crops.rows[crops.rows["status"] != "ok"]
    gallery = _Gallery(crops, predictor)
    drawn = charts(plots, metrics, pd.DataFrame(description.lineage.curves))

    write_page(
        path,
        "evaluation/report.html.jinja",
        metrics=metrics,
        split=split,
        splits=[name for name in ("test", "val") if name in metrics],
        floors=FLOORS,
        model=description,
        checksum=predictor.bundle.checksum,
        paper=PAPER if is_official(scores) else None,
        charts={title: data_url(svg, "svg+xml") for title, svg in drawn.items()},
        examples=[gallery.panels(row) for row in ranked[truth & ranked["referred"]][::-1].head(_EXAMPLES).itertuples()],
        misses=[gallery.case(row) for row in ranked[truth & ~ranked["referred"]].head(_WORST).itertuples()],
        alarms=[gallery.case(row) for row in ranked[~truth & ranked["referred"]][::-1].head(_WORST).itertuples()],
        aside=aside.head(_SET_ASIDE_ROWS).to_dict("records"),
        aside_count=len(aside),
        input_count=len(crops),
    )


def is_official(scores: pd.DataFrame) -> bool:
    return bool((scores["table"] == EYEPACS).all()) and scores["split"].value_counts().to_dict() == OFFICIAL_SPLIT


class _Gallery:
    def __init__(self, crops: CropSet, predictor: Predictor) -> None:
        self._crops, self._reader, self._level = crops, predictor.reader, predictor.decisions.mask_level

    def case(self, row: Any) -> dict[str, Any]:
        crop = self._crops.crop(row)
        return {
            "row": row,
            "picture": jpeg_url(outlined(crop.pixels(), self._reader.read(crop).evidence >= self._level)),
        }

    def panels(self, row: Any) -> dict[str, Any]:
        """The paper's Figure 3, and the final outline."""
        crop = self._crops.crop(row)
        pixels, reading = crop.pixels()[..., :3], self._reader.read(crop)
        panels = {"Photograph": pixels}
        for name, coarse in reading.maps.items():
            enlarged = cv2.resize(coarse, pixels.shape[:2], interpolation=cv2.INTER_LINEAR)
            panels |= {
                name: tinted(pixels, coarse),
                f"{name}, above half its peak": outlined(pixels, enlarged > coarse.max() / 2),
            }
        panels["Exported outline"] = outlined(pixels, reading.evidence >= self._level)
        return {"row": row, "panels": {name: jpeg_url(picture) for name, picture in panels.items()}}
