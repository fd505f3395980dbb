"""Running a model over labelled crops."""

import numpy as np
import pandas as pd

from retiscreen.data.crop_set import CropSet
from retiscreen.evaluation.calibration import marked_level
from retiscreen.prediction.reader import Reader
from retiscreen.progress import track


def score(reader: Reader, crops: CropSet, mask_level: int = 255) -> pd.DataFrame:
    """The index rows with `logit`, `marked_level` and the share of retina `marked`. NaN where there is no crop."""
    cropped = crops.rows[crops.rows["status"].isin(("ok", "ungradable"))]
    values = []
    for row in track(cropped.itertuples(), len(cropped), "Scoring"):
        crop = crops.crop(row)
        reading = reader.read(crop)
        retina = crop.geometry.retina_area(len(reading.evidence))
        marked = np.count_nonzero(reading.evidence >= mask_level) / retina
        values.append((reading.logit, marked_level(reading.evidence, retina), marked))
    return crops.rows.join(pd.DataFrame(values, cropped.index, ["logit", "marked_level", "marked"], dtype=float))
