"""Moving maps (B, C, H, W) from one grid to another."""

import torch
import torch.nn.functional as F
from torch import Tensor


def resized(x: Tensor, size: torch.Size) -> Tensor:
    """Averaging when it shrinks, so that no small lesion falls between samples."""
    if x.shape[-2:] == size:
        return x
    if x.shape[-1] < size[-1]:
        return F.interpolate(x, size, mode="bilinear")
    if x.shape[2] % size[0] == 0 and x.shape[3] % size[1] == 0:  # several times quicker than pooling
        rows = x.unflatten(2, (size[0], -1)).mean(3)
        return rows.unflatten(3, (size[1], -1)).mean(4)
    return F.adaptive_avg_pool2d(x, (size[0], size[1]))


def mean_over(maps: Tensor, weights: Tensor) -> Tensor:
    """Over the last two axes."""
    return (maps * weights).sum((-2, -1)) / (weights.sum((-2, -1)) + 1e-4)


def tiles_of(x: Tensor, rows: int, columns: int) -> Tensor:
    """(B * rows * columns, C, H / rows, W / columns), image by image and row by row."""
    tiles = x.unflatten(3, (columns, -1)).unflatten(2, (rows, -1)).permute(0, 2, 4, 1, 3, 5)
    return tiles.flatten(0, 2).contiguous(memory_format=torch.channels_last)


def stitched(tiles: Tensor, rows: int, columns: int) -> Tensor:
    """The inverse of `tiles_of`."""
    x = tiles.unflatten(0, (-1, rows, columns)).permute(0, 3, 1, 4, 2, 5)
    return x.flatten(4, 5).flatten(2, 3)
