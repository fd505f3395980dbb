"""What a model's networks and gate make of one crop."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from retiscreen.gradability.verdicts import Verdict
from retiscreen.models.mil import REFERABLE

Arrays = dict[str, np.ndarray]
"""A reading as it leaves the device, and as it is stored."""
_MAP_TITLES = {"cam": "CAM", "refined": "Refined CAM"}


@dataclass(frozen=True)
class Reading:
    """The network's `View` of one crop. Maps are uint8, on one scale for all images."""

    logit: float
    grade_logits: np.ndarray
    """(4,): grade 1, 2, 3 and 4 or more."""
    evidence: np.ndarray
    """(S, S)"""
    kinds: np.ndarray | None
    """(4, S, S): the evidence for each of `LESION_KINDS`, if the model tells them apart."""
    maps: dict[str, np.ndarray]
    """The coarse activation maps by name."""
    appearance: np.ndarray
    """The features by which the gate tells a foreign picture."""
    verdict: Verdict
    """The gate's, like `poor`."""
    poor: float
    """The probability that the picture has a defect."""

    @classmethod
    def of(cls, arrays: Arrays) -> Self:
        return cls(
            logit=float(arrays["grade_logits"][REFERABLE]),
            grade_logits=arrays["grade_logits"],
            evidence=arrays["evidence"],
            kinds=arrays.get("kinds"),
            maps={title: arrays[name] for name, title in _MAP_TITLES.items() if name in arrays},
            appearance=arrays["appearance"],
            verdict=Verdict(int(arrays["verdict"])),
            poor=float(arrays["poor"]),
        )
