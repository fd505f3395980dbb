"""Running a model over labelled crops."""

from typing import Any

import numpy as np
import pandas as pd

from retiscreen.data.crop_set import CropSet
from retiscreen.evaluation.calibration import marked_level
from retiscreen.prediction.reader import Reader, map_single_threaded
from retiscreen.progress import track


def score(reader: Reader, crops: CropSet, mask_level: int = 255) -> pd.DataFrame:
    """The index rows with `logit`, `marked_level` and the share of retina `marked`. NaN where there is no crop."""
    cropped = crops.rows[crops.rows["status"].isin(("ok", "ungradable"))]

    def figures(row: Any) -> tuple[float, int, float]:
        reading = reader.read(crop := crops.crop(row))
        retina = crop.geometry.retina_area(len(reading.evidence))
        return (
            reading.logit,
            marked_level(reading.evidence, retina),
            int(np.count_nonzero(reading.evidence >= mask_level)) / retina,
        )

    values = list(track(map_single_threaded(figures, cropped.itertuples()), len(cropped), "Scoring"))
    return crops.rows.join(pd.DataFrame(values, cropped.index, ["logit", "marked_level", "marked"], dtype=float))
