"""Scoring photographs that a grader will look at."""

from contextlib import suppress

from retiscreen.io.files import checksum_of
from retiscreen.io.inputs import Input
from retiscreen.io.journal import Row
from retiscreen.prediction.finding import Prediction
from retiscreen.prediction.job import PhotographJob
from retiscreen.reporting.pictures import jpeg
from retiscreen.review.capture_time import day_taken
from retiscreen.review.pictures import clean_photograph, outlines


class ReviewJob(PhotographJob):
    """It adds the page's pictures, the `digest` that ties a grade to a file's content, and what dates the file."""

    pictures = {**PhotographJob.pictures, "photograph": ".jpg", "outlines": ".svg"}
    columns = [*PhotographJob.columns, "digest", "photograph", "outlines", "modified", "taken"]
    released_header = f"{PhotographJob.released_header}(,predicted_grade,.*,outlines,modified)?"

    def row(self, item: Input, prediction: Prediction) -> Row:
        row = super().row(item, prediction)
        if prediction.original:
            row["digest"] = checksum_of(prediction.original.data)
            row["taken"] = day_taken(prediction.original.data)
        with suppress(OSError, ValueError, OverflowError):
            row["modified"] = self._files.modified(item.location).isoformat(timespec="seconds")
        return row

    def picture_files(self, prediction: Prediction) -> dict[str, bytes]:
        files = super().picture_files(prediction)
        if prediction.original:
            files["photograph"] = jpeg(clean_photograph(prediction.original))
        if prediction.finding and prediction.finding.marked.any():
            files["outlines"] = outlines(prediction.finding.marked, prediction.finding.marked_kinds)
        return files
