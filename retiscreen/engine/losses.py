"""Losses that both pipelines use."""

import torch.nn.functional as F
from torch import Tensor


def outline(logits: Tensor, target: Tensor, retina: Tensor) -> Tensor:
    """Cross-entropy for each pixel of retina, plus the Dice loss of the whole batch."""
    marked = logits.sigmoid() * retina
    dice = 2 * (marked * target).sum() / (marked.sum() + target.sum() + 1)
    return 10 * F.binary_cross_entropy_with_logits(logits, target, weight=retina) + 1 - dice
