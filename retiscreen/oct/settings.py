"""The settings of an OCT workspace, one section a stage."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from retiscreen.io.settings import Place, Real, Section, Share, Whole
from retiscreen.promotion.settings import GateSettings

Arm = Literal["naive", "semantic", "supervised", "region_mil"]
Microns = Annotated[Real, Field(ge=0.5, le=5000)]
Spacing = Annotated[list[Microns], Field(min_length=3, max_length=3)]


def plain(term: str) -> str:
    """Letter case, spacing, hyphens and articles make no difference."""
    return " ".join(word for word in re.findall(r"[^\W_]+", term.lower()) if word not in ("a", "the"))


class Vocabulary(Section):
    findings: Annotated[
        dict[Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")], list[str]], Field(min_length=1, max_length=4)
    ] = {
        "cyst": ["cysts", "intraretinal fluid", "IRF"],
        "subretinal_fluid": ["SRF"],
    }
    """Each kind of fluid, and its other names. Masks number them from 1, in this order."""
    nothing: list[str] = ["none", "healthy", "normal", "no fluid"]
    """Findings that say there is none."""
    layers: dict[str, Annotated[list[Literal[1, 2, 3, 4]], Field(min_length=1)]] = {
        "layer 1": [1],
        "layer 2": [2],
        "layer 3": [3],
        "layer 4": [4],
        "inner layers": [1, 2],
        "middle layers": [2, 3],
        "outer layers": [3, 4],
        "all layers": [1, 2, 3, 4],
    }
    """Each term's quarters of the retina's thickness, counted from the top."""
    near: list[str] = ["near the fovea", "close to the fovea", "central"]
    far: list[str] = ["far from the fovea", "away from the fovea", "peripheral"]

    @model_validator(mode="after")
    def _one_meaning_each(self) -> Self:
        findings = [{*map(plain, [name, *others])} for name, others in self.findings.items()]
        terms = [term for group in findings for term in group]
        terms += map(plain, [*self.nothing, *self.layers, *self.near, *self.far])
        if twice := [term for term in terms if terms.count(term) > 1]:
            raise ValueError(f"{twice[0]!r} is there twice")
        return self


class Grid(Section):
    depth_um: Microns = 8
    """B-scans are resampled to pixels this high."""
    across_um: Microns = 20
    """And this wide."""
    near_mm: Annotated[Real, Field(gt=0)] = 1.5
    """How far `near` reaches from the fovea. This is the ETDRS inner ring."""


class PrepareSettings(Section):
    volumes: Place | None = None
    """A folder or s3:// prefix of volumes."""
    reports: Place | None = None
    """A table of volume, bscan, finding and where."""
    table: Place | None = None
    """A table of each volume's patient, split, spacing and fovea."""
    masks: Place | None = None
    """Outlines, laid out as the volumes are. Only `supervised` trains on them."""
    spacing_um: Spacing | None = None
    """Between B-scans, in depth and across, where neither the file nor the table says."""
    test: Annotated[Share, Field(gt=0, lt=1)] = 0.2
    """Share of patients for the test set, where the table gives no split."""
    val: Annotated[Share, Field(lt=1)] = 0.15
    """Likewise for validation, on which the threshold is fitted and a model is promoted."""
    grid: Grid = Grid()
    vocabulary: Vocabulary = Vocabulary()


class TrainSettings(Section):
    arm: Arm = "region_mil"
    """`naive`, `semantic` (the paper), `supervised` or `region_mil`."""
    compare: list[Arm] = []
    """Other arms to train and evaluate beside it."""
    device: Literal["cuda", "cpu"] = "cpu"
    """Where to train."""
    steps: Annotated[Whole, Field(ge=1)] = 2000
    """Each takes four B-scans."""
    learning_rate: Annotated[Real, Field(gt=0)] = 0.005
    """AdamW's."""
    seed: Annotated[Whole, Field(ge=0)] = 0
    """Fixes the initial weights, the order and the augmentation."""

    @property
    def arms(self) -> list[Arm]:
        return list(dict.fromkeys([self.arm, *self.compare]))


class EvaluateSettings(Section):
    resamples: Annotated[Whole, Field(ge=100, le=100_000)] = 2000
    """Bootstrap resamples of the patients."""


class PromoteSettings(GateSettings):
    store: Place | None = None
    """An s3://bucket/prefix or a folder for versions. By default `models` under oct_export.url, or else store/."""
    min_sensitivity: Share = 0.7
    """On validation: the share of reported findings that are marked."""
    min_specificity: Share = 0.7
    """The share of the other findings that are not."""
    min_dice: Share = 0.3
    """On the validation volumes that have masks, if any do."""
    min_patients: Annotated[Whole, Field(ge=0)] = 5
    """With a report, on validation. On fewer, a poor model may clear the floors by luck."""


class ExportSettings(Section):
    url: Place | None = None
    """An s3://bucket/prefix or a folder that gets the champion's masks of the test volumes."""


class OctSettings(Section):
    oct_prepare: PrepareSettings = PrepareSettings()
    oct_train: TrainSettings = TrainSettings()
    oct_evaluate: EvaluateSettings = EvaluateSettings()
    oct_promote: PromoteSettings = PromoteSettings()
    oct_export: ExportSettings = ExportSettings()

    @property
    def store(self) -> str:
        return self.oct_promote.store_beside(self.oct_export.url)
