"""The losses, by the equation numbers of Zhu et al. Maps are (B, 1, h, w), and already lie on the same grid."""

import torch.nn.functional as F
from torch import Tensor


def equivariant(transformed: Tensor, second: Tensor) -> Tensor:
    """Eq. 1, for each image: the first view's map, transformed, against the second view's."""
    return (transformed - second).abs().mean((1, 2, 3))


def equivariant_cross(cam: Tensor, refined: Tensor, second_cam: Tensor, second_refined: Tensor) -> Tensor:
    """Eq. 4, for each image. As in SEAM, the raw maps are fixed targets and only the worst fifth of cells counts."""

    def worst(gap: Tensor) -> Tensor:
        cells = gap.abs().flatten(1)
        return cells.topk(max(1, cells.shape[1] // 5)).values.mean(1)

    return worst(cam.detach() - second_refined) + worst(refined - second_cam.detach())


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """Eq. 8 on the MIL head's logit. With one kind of object, Eq. 9 on the pooled map is the same function.

    A label that is NaN is unknown, and adds nothing.
    """
    return F.binary_cross_entropy_with_logits(logits, labels.nan_to_num(), weight=labels.isfinite().float())
