"""The weights that training starts from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from safetensors.torch import load

from retiscreen.errors import RetiscreenError
from retiscreen.io.bundle import Bundle
from retiscreen.io.files import Files
from retiscreen.models.screener import Screener
from retiscreen.models.settings import ModelSettings
from retiscreen.prediction.description import Description
from retiscreen.training.settings import TrainSettings


@dataclass(frozen=True)
class Start:
    architecture: ModelSettings
    backbone_weights: str
    """`pretrained`, `scratch` or a local file."""
    digest: str | None = None
    """Of the file or bundle, if there is one."""
    parent: Bundle[Description] | None = None

    @classmethod
    def of(cls, settings: TrainSettings, files: Files) -> Self:
        model = settings.model
        if settings.start_from:
            parent = Bundle.load(Path(files.local(settings.start_from)), Description)
            _check_architecture(parent.description.architecture, model)
            return cls(model, "scratch", parent.checksum, parent)
        if model.weights_file:
            return cls(model, files.local(model.weights_file), files.digest(model.weights_file))
        return cls(model, model.weights)

    @property
    def synthetic(self) -> bool:
        return self.parent is not None and self.parent.description.lineage.synthetic

    def screener(self) -> Screener:
        screener = Screener(self.architecture, self.backbone_weights)
        if self.parent:
            screener.load_state_dict(load(self.parent.weights))
        return screener


def _check_architecture(theirs: ModelSettings, ours: ModelSettings) -> None:
    for name, value in theirs.model_dump(exclude={"weights"}).items():
        if getattr(ours, name) != value:
            raise RetiscreenError(f"train.start_from is another architecture: set train.model.{name} to {value}")
