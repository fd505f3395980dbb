"""Settings for training. The defaults are the `default` profile."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from retiscreen.io.settings import Real, Section, Share, Whole
from retiscreen.models.settings import ModelSettings


class TrainSettings(Section):
    model: ModelSettings = ModelSettings()
    start_from: str | None = None
    """A bundle's folder. Training starts from that whole model, whose architecture must be that of `model`."""
    device: Literal["cuda", "cpu"] = "cuda"
    """Where to train."""
    processes: Annotated[Whole, Field(ge=1, le=64)] = 1
    """How many of this machine's GPUs share each batch."""
    accumulate: Annotated[Whole, Field(ge=1)] = 1
    """Work through each batch in this many parts, to need less memory. BatchNorm sees one part at a time."""
    compile: bool = False
    """Run the backbone through torch.compile, if one process trains."""
    checkpoint_minutes: Annotated[Real, Field(ge=0)] = 10
    """Longest time between checkpoints."""
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    """`auto` is bfloat16 where the hardware has it, or else float16 on a GPU and float32 on a CPU."""
    epochs: Annotated[Real, Field(gt=0)] = 20
    """Passes over the training images."""
    batch_size: Annotated[Whole, Field(ge=2)] = 32
    """Images a step."""
    optimiser: Literal["adamw", "sgd"] = "adamw"
    """SGD has momentum 0.9. With both, the rate falls polynomially with power 0.9."""
    learning_rate: Annotated[Real, Field(gt=0)] = 0.0003
    """The backbone's rate."""
    head_rate_factor: Annotated[Real, Field(gt=0)] = 4
    """New layers learn this many times faster."""
    weight_decay: Annotated[Real, Field(ge=0)] = 0.02
    """Decoupled under AdamW."""
    stabilise: bool = True
    """Warm the rate up, clip gradients and keep a running average of the weights."""
    equivariance: Annotated[Real, Field(ge=0)] = 1
    """Weight of the ER and ECR losses."""
    rescale: Annotated[Real, Field(gt=0, le=1)] = 0.75
    """Size of the second view."""
    ordinal: Annotated[Real, Field(ge=0)] = 1
    """Weight of a side loss on the other steps between grades."""
    shift: Annotated[Share, Field(le=0.5)] = 0.04
    """Largest random translation, as a share of the side."""
    jitter: Annotated[Share, Field(le=0.9)] = 0.2
    """Largest random change of brightness and contrast."""
    any_camera: bool = True
    """Vary each channel's gain and gamma and the sharpness, and allow for each source's own share of disease."""
    drawn: Share = 0.35
    """Share of grade-0 training eyes on which a few lesions are drawn, to show the classifier where to look."""
    outliner_steps: Annotated[Whole, Field(ge=0)] = 20000
    """Steps that the outliner trains for. With `start_from`, 0 keeps it as it is."""
    seed: Annotated[Whole, Field(ge=0)] = 0
    """Fixes the initial weights, the order and the augmentation."""

    @model_validator(mode="after")
    def _has_equal_parts(self) -> Self:
        if self.batch_size % self.accumulate:
            raise ValueError(f"accumulate ({self.accumulate}) must divide batch_size ({self.batch_size})")
        return self

    @model_validator(mode="after")
    def _has_an_outliner_to_keep(self) -> Self:
        if self.model.has_outliner and not self.outliner_steps and not self.start_from:
            raise ValueError("outliner_steps can be 0 only with start_from")
        return self
