"""Pixel AUPR of a model's evidence and of each of its parts, beside pytorch-grad-cam on a plain classifier."""

import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import torch
import typer
from torch import Tensor, nn

from retiscreen.data.lesion_folders import read_outlined
from retiscreen.evaluation.lesions import LesionTally
from retiscreen.io.files import Files
from retiscreen.models.mil import REFERABLE
from retiscreen.models.networks import Network
from retiscreen.models.normalise import retina_of
from retiscreen.models.outliner import kind_probabilities
from retiscreen.models.screener import looks_at, map_of_looks
from retiscreen.prediction.predictor import Predictor
from retiscreen.reporting.phrases import with_interval
from retiscreen.training.batches import stacked

Maps = dict[str, np.ndarray]


def own_maps(predictor: Predictor, crops: Tensor) -> Maps:
    screener = predictor.reader.screener.cpu()
    with torch.no_grad():
        view = screener(crops)
        maps = {"evidence": view.evidence, "CAM": view.cam, "refined CAM": view.refined}
        if screener.outliner is not None:
            looks = kind_probabilities(screener.outliner(looks_at(crops))).sum(1, keepdim=True)
            maps["outliner, no gate"] = map_of_looks(looks) * retina_of(crops)
    return {name: values[0, 0].numpy() for name, values in maps.items()}


def contrast_map(pixels: np.ndarray) -> np.ndarray:
    """No learning: the green channel's relative distance from its 41 px median."""
    green = np.ascontiguousarray(pixels[..., 1])
    median = cv2.medianBlur(green, 41).astype(np.float32)
    return np.abs(green - median) / (median + 1)


class _Logits(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, crops: Tensor) -> Tensor:
        return self.network(crops).logits


def gradient_maps(plain: Path) -> Callable[[Tensor], Maps]:
    """Four methods, each at every stride of the backbone from 4 up."""
    sys.path.append(".tools/peers")
    import pytorch_grad_cam as peer

    network = Predictor.load(plain).reader.screener.cpu().network
    net = network.backbone.net
    stages = [info for info in net.feature_info.get_dicts() if info["reduction"] >= 4]  # type: ignore[union-attr, operator]

    def maps(crops: Tensor) -> Maps:
        found = {}
        for method in (peer.GradCAM, peer.GradCAMPlusPlus, peer.HiResCAM, peer.LayerCAM):
            for stage in stages:
                with method(_Logits(network).eval(), [net.get_submodule(stage["module"])]) as explain:
                    name = f"{method.__name__} at stride {stage['reduction']}"
                    found[name] = explain(crops.float(), [lambda logits: logits[REFERABLE]])[0]
        return found

    return maps


def main(model: Path, lesions: str, plain: Path | None = None) -> None:
    predictor = Predictor.load(model)
    peer = gradient_maps(plain) if plain else lambda _: {}
    tallies: defaultdict[str, LesionTally] = defaultdict(lambda: LesionTally(predictor.decisions.mask_level))
    for case in read_outlined(Files(), lesions, predictor.size):
        pixels = case.crop.pixels()
        crops = stacked([pixels])
        for name, values in (own_maps(predictor, crops) | {"contrast": contrast_map(pixels)} | peer(crops)).items():
            evidence = cv2.convertScaleAbs(cv2.resize(values, pixels.shape[:2]), alpha=255) & pixels[..., 3]
            tallies[name].add(case, evidence, referred=True)
    figures = {name: tally.figures(2000) for name, tally in tallies.items()}
    for name in sorted(figures, key=lambda name: -(figures[name].aupr or 0)):
        print(f"{name}: {with_interval(figures[name], 'aupr')}")


if __name__ == "__main__":
    typer.run(main)
