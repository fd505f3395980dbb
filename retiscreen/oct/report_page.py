"""The evaluation of an OCT workspace's arms, written to a folder."""

from pathlib import Path

from retiscreen.io.tables import write_json
from retiscreen.oct.evaluation import Tally
from retiscreen.oct.pictures import COLOURS
from retiscreen.oct.predictor import OctDescription
from retiscreen.reporting.page import jpeg_url, write_page
from retiscreen.reporting.phrases import Figures


def write_evaluation(tally: Tally, model: OctDescription, resamples: int, out: Path) -> Figures:
    write_json(figures := tally.figures(resamples), out / "metrics.json")
    pictures = {title: {name: jpeg_url(one) for name, one in row.items()} for title, row in tally.pictures.items()}
    colours = dict(zip(model.findings, COLOURS, strict=False))
    write_page(
        out / "report.html",
        "oct/report_page.html.jinja",
        metrics=figures,
        model=model,
        pictures=pictures,
        colours=colours,
    )
    return figures
