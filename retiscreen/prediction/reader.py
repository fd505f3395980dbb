"""Running a bundle's network on a crop."""

from dataclasses import dataclass

import numpy as np
import torch
from safetensors.torch import load

from retiscreen.bundle import Bundle, Description
from retiscreen.device import keep_freed_memory
from retiscreen.fundus.crop import Crop
from retiscreen.models.screener import Screener


@dataclass(frozen=True)
class Reading:
    logit: float
    evidence: np.ndarray
    """(S, S) uint8, on one scale for all images."""
    maps: dict[str, np.ndarray]
    """The coarse activation maps by name, likewise."""


class Reader:
    """One image at a time and in float32, so that a score never depends on its neighbours."""

    def __init__(self, bundle: Bundle[Description]) -> None:
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.screener = Screener(bundle.description.architecture)
        self.screener.load_state_dict(load(bundle.weights))
        self.screener.to(self.device).eval()
        self._refines = bundle.description.architecture.arm == "seam_mil"
        keep_freed_memory()

    @torch.inference_mode()
    def read(self, crop: Crop) -> Reading:
        view = self.screener(torch.from_numpy(crop.pixels()).to(self.device).permute(2, 0, 1)[None])
        evidence, cam, refined = ((255 * values[0, 0]).round().byte().cpu().numpy() for values in view[1:])
        return Reading(view.logit.item(), evidence, {"CAM": cam} | ({"Refined CAM": refined} if self._refines else {}))
