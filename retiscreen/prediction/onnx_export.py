"""The score and the heatmap as one ONNX graph."""

import copy
import warnings
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor, nn

from retiscreen.errors import RetiscreenError
from retiscreen.io.atomic import replacing
from retiscreen.prediction.predictor import Predictor


class _Calibrated(nn.Module):
    def __init__(self, predictor: Predictor) -> None:
        super().__init__()
        self.screener = copy.deepcopy(predictor.reader.screener).cpu()
        self.calibration = predictor.decisions.calibration

    def forward(self, crop: Tensor) -> tuple[Tensor, Tensor]:
        view = self.screener(crop.permute(2, 0, 1)[None].float())
        return (self.calibration.slope * view.logit + self.calibration.intercept).sigmoid(), view.evidence[0, 0]


def export_onnx(predictor: Predictor, path: Path) -> None:
    """Input `crop` is `Crop.pixels()`. Outputs are `probability` (1,) and `heatmap` (S, S), from 0 to 1."""
    if find_spec("onnxscript") is None:
        raise RetiscreenError("ONNX export needs the onnx extra: pip install '.[onnx]' in a clone")
    example = torch.full((predictor.size, predictor.size, 4), 255, dtype=torch.uint8)
    with warnings.catch_warnings(action="ignore"):
        names = {"input_names": ["crop"], "output_names": ["probability", "heatmap"]}
        program = torch.onnx.export(_Calibrated(predictor).eval(), (example,), verbose=False, **names)  # type: ignore[arg-type]
    assert program is not None
    thresholds = {"threshold": predictor.threshold, "mask_threshold": (predictor.decisions.mask_level - 0.5) / 255}
    program.model.metadata_props.update({name: repr(value) for name, value in thresholds.items()})
    with replacing(path) as scratch:
        program.save(scratch, external_data=False)
