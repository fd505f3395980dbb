"""The model's whole answer as one ONNX graph."""

import copy
import warnings
from importlib.util import find_spec

import torch
from torch import Tensor, nn

from retiscreen.errors import RetiscreenError
from retiscreen.gradability.verdicts import is_refused
from retiscreen.prediction.decisions import Calibration, median_grade, split_among_grades
from retiscreen.prediction.predictor import Predictor

MARK = "mask_threshold"
"""A key of the metadata that every exported graph has."""


class _Calibrated(nn.Module):
    def __init__(self, predictor: Predictor) -> None:
        super().__init__()
        self.screener = copy.deepcopy(predictor.reader.screener).cpu()
        self.judge = copy.deepcopy(predictor.reader.judge).cpu()
        self.decisions = predictor.decisions

    def outputs(self, crop: Tensor) -> dict[str, Tensor]:
        crops = crop.permute(2, 0, 1)[None].float()
        view = self.screener(crops)
        probability = _probability(self.decisions.calibration, view.logit)
        outputs = {"probability": probability, "heatmap": view.evidence[0, 0]}
        outputs["verdict"] = self.judge(crops, view.pooled).verdict
        outputs["ungradable"] = is_refused(outputs["verdict"], probability < self.decisions.plain_from)
        if grades := self.decisions.grades:
            shares = (_probability(step, view.grade_logits[:, step.logit]) for step in grades.steps)
            outputs["grade_probabilities"] = torch.cat(split_among_grades(probability, *shares))
            outputs["predicted_grade"] = median_grade(outputs["grade_probabilities"][None])
        if view.kinds is not None:
            outputs["kinds"] = view.kinds[0]
        return outputs

    def forward(self, crop: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.outputs(crop).values())


def _probability(calibration: Calibration, logit: Tensor) -> Tensor:
    return (calibration.slope * logit + calibration.intercept).sigmoid()


def onnx_graph(predictor: Predictor) -> bytes:
    """Its input `crop` is `Crop.pixels()`."""
    if find_spec("onnxscript") is None:
        raise RetiscreenError("ONNX export needs the onnx extra: pip install '.[onnx]' in a clone")
    model = _Calibrated(predictor).eval()
    example = torch.full((predictor.size, predictor.size, 4), 255, dtype=torch.uint8)
    with torch.no_grad():
        names = list(model.outputs(example))
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(model, (example,), verbose=False, input_names=["crop"], output_names=names)
    assert program is not None
    thresholds = {"threshold": predictor.threshold, MARK: (predictor.decisions.mask_level - 0.5) / 255}
    program.model.metadata_props.update({name: repr(value) for name, value in thresholds.items()})
    return bytes(program.model_proto.SerializeToString())
