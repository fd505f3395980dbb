"""Class activation maps and their refinement by pixel correlation (Zhu et al., section 2.1). Maps are (B, 1, h, w)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from retiscreen.models.convolutions import product
from retiscreen.models.grids import resized

_PEAK_SHARE = 0.005  # of a map's cells: five at 512 px and stride 16


def scaled_by_image(cam: Tensor) -> Tensor:
    """SEAM's scale: ReLU, then each image's own lowest value is 0 and its highest 1."""
    cam = cam.relu()
    low = cam.amin((2, 3), keepdim=True)
    high = cam.amax((2, 3), keepdim=True)
    return (cam - low) / (high - low + 1e-5)


def peak(cam: Tensor, retina: Tensor) -> Tensor:
    """The mean of the few highest cells on the retina: (B,). One lesion is enough to make an eye referable."""
    cells = (cam - 30 * (retina < 0.5)).flatten(1)
    return cells.topk(max(1, round(_PEAK_SHARE * cells.shape[1]))).values.mean(1)


def correlation(embedding: Tensor) -> Tensor:
    """Eq. 2: the cosine of every pair of cells, or 0 where it is negative. (B, C, h, w) to (B, hw, hw)."""
    unit = F.normalize(embedding.flatten(2), dim=1)
    return product(unit.mT, unit).relu_()


def refine(values: Tensor, affinity: Tensor) -> Tensor:
    """Eq. 3: each cell becomes the mean of all cells, weighted by their correlation with it.

    The paper prints CAM(f_i) inside the sum, which would change nothing. It must be CAM(f_j).
    """
    return (product(values.flatten(2), affinity) / (affinity.sum(1, keepdim=True) + 1e-5)).reshape(values.shape)


class Embedding(nn.Module):
    """Theta of Eq. 2, on two middle features and the shrunk image. No gradient goes through it to the backbone."""

    def __init__(self, shallow: int, deep: int) -> None:
        super().__init__()
        self.shallow = nn.Conv2d(shallow, 64, 1, bias=False)
        self.deep = nn.Conv2d(deep, 128, 1, bias=False)
        self.project = nn.Conv2d(3 + 64 + 128, 192, 1, bias=False)

    def forward(self, image: Tensor, shallow: Tensor, deep: Tensor, size: torch.Size) -> Tensor:
        shallow = self.shallow(resized(shallow.detach(), size)).relu()
        deep = self.deep(resized(deep.detach(), size)).relu()
        return self.project(torch.cat([resized(image, size).to(deep.dtype), shallow, deep], 1))


class Neck(nn.Module):
    """The features that a map is read from: the backbone's last, joined with finer ones down to the map's stride."""

    def __init__(self, channels: list[int], strides: list[int], stride: int) -> None:
        super().__init__()
        self.shrink = max(1, stride // strides[-1])
        joined = [c for c, s in zip(channels, strides, strict=True) if s >= stride] if strides[-1] > stride else []
        self.channels = 128 if joined else channels[-1]
        self.laterals = nn.ModuleList(nn.Conv2d(c, self.channels, 1, bias=False) for c in joined)
        self.norm = nn.BatchNorm2d(self.channels) if joined else nn.Identity()

    def forward(self, features: list[Tensor]) -> Tensor:
        if not self.laterals:
            return F.avg_pool2d(features[-1], self.shrink)
        levels = [lateral(x) for lateral, x in zip(self.laterals, features[-len(self.laterals) :], strict=True)]
        return self.norm(sum(F.interpolate(level, levels[0].shape[-2:]) for level in levels)).relu()
