"""Losses that both pipelines use."""

import torch.nn.functional as F
from torch import Tensor


def outline(logits: Tensor, target: Tensor, retina: Tensor) -> Tensor:
    """Cross-entropy for each pixel of retina, plus the Dice loss of the whole batch."""
    marked = logits.sigmoid() * retina
    return 10 * F.binary_cross_entropy_with_logits(logits, target, weight=retina) + dice_loss(marked, target)


def dice_loss(marked: Tensor, target: Tensor, over: tuple[int, ...] | None = None) -> Tensor:
    """1 less the Dice score of probabilities. With `over`, the mean of the scores that are summed over those axes."""
    return 1 - (2 * (marked * target).sum(over) / (marked.sum(over) + target.sum(over) + 1)).mean()
