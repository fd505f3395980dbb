"""Watching the activation map, which can collapse while every loss falls and AUROC rises."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from retiscreen.models.grids import resized
from retiscreen.models.networks import Output
from retiscreen.reporting.pictures import jpeg, tinted

_FLAT = 0.01  # a map's range
_ALIKE = 0.8  # correlation between two eyes' maps
_OFF_RETINA = 0.5  # share of eyes
_MIN_CELLS = 8  # across the map
_MIN_EYES = 4


def collapse(cams: Tensor, retina: Tensor) -> str:
    """How the maps (B, 1, h, w; 0 to 1) of several referable eyes have collapsed, or nothing. It needs no masks."""
    cells = resized(retina, cams.shape[-2:]).flatten(1)
    cams = cams.flatten(1)
    if (cams.amax(1) - cams.amin(1)).median() < _FLAT:
        return "the activation map was flat"
    if len(cams) < _MIN_EYES or cams.shape[1] < _MIN_CELLS**2:
        return ""
    if (cells.gather(1, cams.argmax(1, keepdim=True)) < 0.9).float().mean() > _OFF_RETINA:
        return "the activation map peaked on the rim or outside the retina in most eyes"
    highest = (cams - cams.quantile(0.9, dim=1, keepdim=True)).relu()
    if torch.corrcoef(highest)[~torch.eye(len(cams), dtype=torch.bool)].nan_to_num().median() > _ALIKE:
        return "the activation map was the same for every eye"
    return ""


def save_figure_1(path: Path, crops: Tensor, first: Output, second_crops: Tensor, second: Output) -> None:
    """A row an eye: the photograph, then the CAM and the refined CAM of each view, as the losses see them."""
    size = min(256, crops.shape[-1])
    photographs, small = (resized(views[:, :3].float(), torch.Size((size, size))) for views in (crops, second_crops))
    columns = [[_pixels(photograph) for photograph in photographs]]
    for views, output in ((photographs, first), (small, second)):
        for maps in [output.scaled] if output.refined is None else [output.scaled, output.refined]:
            columns.append([tinted(_pixels(view), _pixels(255 * one)) for view, one in zip(views, maps, strict=True)])
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(jpeg(np.hstack([np.vstack(column) for column in columns])))


def _pixels(image: Tensor) -> np.ndarray:
    return image.permute(1, 2, 0).clamp(0, 255).byte().contiguous().cpu().numpy()
