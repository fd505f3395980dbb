"""The semantic target labels of Schlegl et al., section 2.1: for each finding, 4 layer bits and 2 distance bits."""

from collections.abc import Iterable

import numpy as np
from torch import Tensor

from retiscreen.oct.clinical_reports import LAYERS, ZONES, Statement

BITS = LAYERS + len(ZONES)


def encode(statements: Iterable[Statement], findings: int) -> np.ndarray:
    """(findings, 6). A bit is set if any statement names it together with the finding."""
    bits = np.zeros((findings, BITS), bool)
    for statement in statements:
        if statement.finding is not None:
            bits[statement.finding, [*statement.layers, *(LAYERS + zone for zone in statement.zones)]] = True
    return bits


def decode(bits: Tensor, regions: Tensor) -> Tensor:
    """Predicted bits (B, findings, 6, h, w) to each finding's probability (B, findings, h, w).

    A voxel has a finding as far as the description predicted there names the voxel's own layer and its own distance.
    """
    own = regions.clamp(min=0).long()[:, None, None].expand(-1, bits.shape[1], -1, -1, -1)
    return (bits.gather(2, own // len(ZONES)) * bits.gather(2, LAYERS + own % len(ZONES)))[:, :, 0]
