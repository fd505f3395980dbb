"""The evaluation of an OCT workspace's arms, written to a folder."""

from pathlib import Path

from retiscreen.io.destination import Folder
from retiscreen.oct.evaluation import Tally
from retiscreen.oct.figures import OctMetrics
from retiscreen.oct.predictor import OctDescription
from retiscreen.reporting.page import jpeg_url, page
from retiscreen.reporting.pictures import COLOURS


def write_evaluation(tally: Tally, model: OctDescription, resamples: int, out: Path) -> OctMetrics:
    metrics = tally.figures(resamples)
    pictures = {title: {name: jpeg_url(one) for name, one in row.items()} for title, row in tally.pictures.items()}
    colours = dict(zip(model.findings, COLOURS, strict=False))
    report = page("oct/report_page.html.jinja", metrics=metrics.root, model=model, pictures=pictures, colours=colours)
    Folder(out).put("report.html", report)
    Folder(out).put("metrics.json", f"{metrics.model_dump_json(indent=1, exclude_unset=True)}\n".encode())
    return metrics
