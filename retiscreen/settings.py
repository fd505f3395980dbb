"""Every setting, one section a stage. The defaults are the `default` profile; the docstrings go into params.yaml."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator


def _not_a_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("a number is needed")
    return value


Whole = Annotated[int, BeforeValidator(_not_a_boolean)]
Real = Annotated[float, BeforeValidator(_not_a_boolean), Field(allow_inf_nan=False)]
Share = Annotated[Real, Field(ge=0, le=1)]


def _a_path_or_s3(place: str) -> str:
    scheme, marked, rest = place.partition("://")
    if marked and (scheme != "s3" or not re.fullmatch(r"[\w.-]+", rest.partition("/")[0])):
        raise ValueError("it must be a path or s3://bucket/prefix, with any credentials left to the environment")
    return place


Place = Annotated[str, AfterValidator(_a_path_or_s3)]
Arm = Literal["plain", "patch_mil", "seam_mil"]


class Section(BaseModel):
    # Defaults are validated so that a value is stamped alike whether or not params.yaml states it.
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, validate_default=True)


class DownloadSettings(Section):
    labels: list[Place] = []
    """Label tables, or folders that hold one. Add new ones at the end."""
    eyepacs: Place | None = None
    """A folder, zip file or s3:// prefix with Kaggle's files."""
    from_kaggle: bool = False
    """Fetch the competition into the `eyepacs` folder."""
    test_labels: Place | None = None
    """Kaggle's retinopathy_solution.csv, if it is not in the `eyepacs` folder."""
    eyepacs_split: Literal["official", "train_only"] = "official"
    """`official` is the paper's split. `train_only` needs no test labels and splits the training set."""
    max_missing: Share = 0.01
    """Stop if more than this share of the listed images has no file."""

    @model_validator(mode="after")
    def _fetch_into_a_folder(self) -> Self:
        if self.from_kaggle and (not self.eyepacs or "://" in self.eyepacs):
            raise ValueError("from_kaggle needs eyepacs to name a local folder")
        return self


class SplitSettings(Section):
    val: Annotated[Share, Field(gt=0)] = 0.15
    """Share of patients for validation, where the table gives no split."""
    test: Annotated[Share, Field(gt=0)] = 0.15
    """Likewise for the test set."""
    seed: Whole = 0
    """Another seed deals the patients anew."""

    @model_validator(mode="after")
    def _leave_some_to_train_on(self) -> Self:
        if self.val + self.test >= 1:
            raise ValueError("val and test leave no patients to train on")
        return self


class PreprocessSettings(Section):
    size: Annotated[Whole, Field(ge=64, le=2048, multiple_of=32)] = 512
    """Side of the square crop, in pixels."""
    max_set_aside: Share = 0.05
    """Stop if more than this share of the images is unreadable or ungradable."""


class ModelSettings(Section):
    arm: Arm = "seam_mil"
    """The rows of the paper's Table 1: `plain`, `patch_mil` or `seam_mil`."""
    backbone: str = "resnet50.a1_in1k"
    """A convolutional timm model without squeeze-excitation, or `resnet38`."""
    weights: str = "pretrained"
    """`pretrained` (timm's), a weights file, or `scratch`."""
    map_stride: Literal[8, 16] = 16
    """Crop pixels to a cell of the class activation map."""
    maps: Literal["absolute", "paper"] = "absolute"
    """`paper` pools the map by its mean and scales it image by image, which lets it collapse."""
    outliner: bool = True
    """Give `seam_mil` pixel outlines, from a network trained on lesions drawn onto grade-0 eyes."""

    @property
    def has_outliner(self) -> bool:
        return self.outliner and self.arm == "seam_mil"

    @property
    def weights_file(self) -> str | None:
        return None if self.weights in ("pretrained", "scratch") else self.weights


class TrainSettings(Section):
    model: ModelSettings = ModelSettings()
    device: Literal["cuda", "cpu"] = "cuda"
    """Where to train."""
    processes: Annotated[Whole, Field(ge=1, le=64)] = 1
    """How many of this machine's GPUs share each batch."""
    compile: bool = False
    """Run the backbone through torch.compile."""
    checkpoint_minutes: Annotated[Real, Field(ge=0)] = 10
    """Longest time between checkpoints."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """`auto` is bfloat16 where the hardware has it."""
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
    outliner_steps: Annotated[Whole, Field(ge=1)] = 20000
    """Steps that the outliner trains for."""
    seed: Annotated[Whole, Field(ge=0)] = 0
    """Fixes the initial weights, the order and the augmentation."""


class CalibrateSettings(Section):
    sensitivity: Annotated[Share, Field(gt=0)] = 0.9
    """What the default operating point reaches on validation."""
    specificity: Annotated[Share, Field(gt=0)] = 0.95
    """What the high-specificity point reaches on validation."""
    healthy_marked: Annotated[Share, Field(lt=1)] = 0.1
    """Share of grade-0 validation eyes in which the mask threshold may mark over 0.1% of the retina."""


class EvaluateSettings(Section):
    lesions: Place | None = None
    """A lesion folder to score the masks on. It is never trained on."""
    resamples: Annotated[Whole, Field(ge=100, le=100_000)] = 2000
    """Bootstrap resamples of the patients."""


class PromoteSettings(Section):
    store: Place | None = None
    """An s3://bucket/prefix or a folder for versions. By default `models` under export_masks.url, or else store/."""
    min_auroc: Share = 0.75
    """On validation. While it is over 0.5, the 95% interval must also leave out chance."""
    min_sensitivity: Share = 0.85
    """On validation, at the default operating point."""
    min_specificity: Share = 0.3
    """Likewise."""
    tolerance: Share = 0
    """How far behind the champion a model may be."""
    allow_collapsed: bool = False
    """Promote a model whose activation map has collapsed."""


class ExportSettings(Section):
    split: Literal["train", "val", "test"] = "test"
    """Whose masks to write to masks/."""
    url: Place | None = None
    """An s3://bucket/prefix or a folder that gets them too, if the model is the champion."""


class Settings(Section):
    download: DownloadSettings = DownloadSettings()
    split: SplitSettings = SplitSettings()
    preprocess: PreprocessSettings = PreprocessSettings()
    train: TrainSettings = TrainSettings()
    calibrate: CalibrateSettings = CalibrateSettings()
    evaluate: EvaluateSettings = EvaluateSettings()
    promote: PromoteSettings = PromoteSettings()
    export_masks: ExportSettings = ExportSettings()

    @property
    def store(self) -> str:
        export = self.export_masks.url
        return self.promote.store or (f"{export.rstrip('/')}/models" if export else "store")
