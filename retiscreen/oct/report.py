"""The evaluation of an OCT workspace's arms, written to a folder."""

from pathlib import Path

from retiscreen.data.tables import write_json
from retiscreen.evaluation.page import jpeg_url, write_page
from retiscreen.evaluation.phrases import Figures
from retiscreen.oct.evaluation import Tally
from retiscreen.oct.pictures import COLOURS
from retiscreen.oct.predictor import OctDescription


def write_evaluation(tally: Tally, model: OctDescription, resamples: int, out: Path) -> Figures:
    write_json(figures := tally.figures(resamples), out / "metrics.json")
    pictures = {title: {name: jpeg_url(one) for name, one in row.items()} for title, row in tally.pictures.items()}
    colours = dict(zip(model.findings, COLOURS, strict=False))
    write_page(
        out / "report.html", "oct/report.html.jinja", metrics=figures, model=model, pictures=pictures, colours=colours
    )
    return figures
