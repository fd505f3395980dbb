"""The score that a threshold must not pass, if it is to find a given share of the cases."""

import math

import numpy as np


def lowest_to_find(positives: np.ndarray, sensitivity: float) -> float:
    """`positives` are the scores of the cases that have the disease."""
    needed = math.ceil(round(sensitivity * len(positives), 9))
    return float(np.sort(positives)[-needed])
