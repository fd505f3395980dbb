"""Scoring photographs that a grader will look at."""

import os
from contextlib import suppress
from datetime import UTC, datetime

from retiscreen.io.files import checksum_of
from retiscreen.io.inputs import Input
from retiscreen.io.journal import Row
from retiscreen.prediction.finding import Prediction
from retiscreen.prediction.job import PhotographJob
from retiscreen.reporting.pictures import encoded
from retiscreen.review.pictures import clean_photograph, outlines


class ReviewJob(PhotographJob):
    """It adds the page's pictures, the `digest` that ties a grade to a file's content, and a local file's time."""

    pictures = {**PhotographJob.pictures, "photograph": ".jpg", "outlines": ".svg"}
    columns = [*PhotographJob.columns, "digest", "photograph", "outlines", "modified"]

    def row(self, item: Input, prediction: Prediction) -> Row:
        row = super().row(item, prediction)
        if prediction.original:
            row["digest"] = checksum_of(prediction.original.data)
        with suppress(OSError, ValueError, OverflowError):
            seconds = os.path.getmtime(self._files.local(item.location))
            row["modified"] = datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
        return row

    def picture_files(self, prediction: Prediction) -> dict[str, bytes]:
        files = super().picture_files(prediction)
        if prediction.original:
            files["photograph"] = encoded(clean_photograph(prediction.original), ".jpg")
        if prediction.finding and prediction.finding.marked.any():
            files["outlines"] = outlines(prediction.finding.marked, prediction.finding.marked_kinds)
        return files
