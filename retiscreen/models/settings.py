"""The settings that describe a network. A bundle stores them as its architecture."""

from typing import Literal

from retiscreen.io.settings import Section

Arm = Literal["plain", "patch_mil", "seam_mil"]


class ModelSettings(Section):
    arm: Arm = "seam_mil"
    """The rows of the paper's Table 1: `plain`, `patch_mil` or `seam_mil`."""
    backbone: str = "resnet50.a1_in1k"
    """A timm model, or `resnet38`. Maps are best from one without squeeze-excitation or attention."""
    weights: str = "pretrained"
    """`pretrained` (timm's), a weights file, or `scratch`."""
    anti_alias: bool = False
    """Blur before each strided depthwise convolution, as in MobileNet and EfficientNet, for steadier scores."""
    map_stride: Literal[8, 16] = 16
    """Crop pixels to a cell of the class activation map."""
    maps: Literal["absolute", "paper"] = "absolute"
    """`paper` pools the map by its mean and scales it image by image, which lets it collapse."""
    outliner: bool = True
    """Give `seam_mil` pixel outlines, from a network trained on lesions drawn onto grade-0 eyes."""
    kinds: bool = True
    """Let the outliner tell microaneurysms, haemorrhages, hard and soft exudates apart."""

    @property
    def has_outliner(self) -> bool:
        return self.outliner and self.arm == "seam_mil"

    @property
    def weights_file(self) -> str | None:
        return None if self.weights in ("pretrained", "scratch") else self.weights


FORMAT_1_ARCHITECTURE: dict[str, object] = {"kinds": False}
"""What a bundle of format 1 means by each setting that it lacks."""
