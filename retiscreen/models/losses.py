"""The losses. Equation numbers are those of Zhu et al. Maps are (B, 1, h, w), and already lie on the same grid."""

import torch.nn.functional as F
from torch import Tensor

_MISSED_CELL = 2.0
_FALSE_CELL = 20.0
_FALSE_MARK = 0.1
_FALSE_MARKS = 4  # in an image
_BLOCK = 8  # pixels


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


def drawn_cells(cam: Tensor, drawn: Tensor) -> Tensor:
    """Cross-entropy for the map's cells in eyes with drawn lesions: `drawn` is 1, 0, or NaN in a real eye.

    A cell beside a lesion may go either way. Lesions are few, so each eye has a mean for each class.
    """
    lesion = drawn == 1
    clear = (drawn == 0) & (F.max_pool2d(lesion.float(), 3, 1, 1) == 0)
    missed = (F.softplus(-cam) * lesion).sum((1, 2, 3)) / (lesion.sum((1, 2, 3)) + 1)
    false = (F.softplus(cam) * clear).sum((1, 2, 3)) / (clear.sum((1, 2, 3)) + 1)
    return (_MISSED_CELL * missed + _FALSE_CELL * false).mean()


def worst_false_marks(surprise: Tensor, lesions: Tensor) -> Tensor:
    """The mean of each image's few highest pixel losses, one to a block, in the blocks that hold no lesion."""
    clear = 1 - F.max_pool2d(lesions, _BLOCK)
    by_block = F.max_pool2d(surprise, _BLOCK) * clear
    return _FALSE_MARK * by_block.flatten(1).topk(_FALSE_MARKS).values.mean()
