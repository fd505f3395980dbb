"""The content of metrics.json for a model of photographs, and its headlines."""

from pydantic import BaseModel

from retiscreen.reporting.figures import Classification, Figure, Figures
from retiscreen.reporting.phrases import HEADLINES, SPLIT_NAMES, value, with_interval

RECALIBRATE = "`retiscreen calibrate` fits the thresholds to a site's own graded photographs"


class Subgroup(Classification):
    column: str
    value: str


class Grading(Figures):
    """Of the five grades."""

    images: int
    kappa: Figure
    """With quadratic weights."""
    mean_auroc: Figure
    """Of each grade against the rest, over the grades that occur."""
    confusion: list[list[int]]
    """A row for each true grade, and a column for each predicted one."""


class HealthyEyes(BaseModel):
    marked_eyes: float
    mean_area: float


class Split(Classification):
    """Its own figures cover every graded image that decodes, at the default operating point."""

    not_scored: int
    refused: Figure = None
    """The share of graded images that are ungradable or unreadable."""
    at_half: Classification
    high_specificity: Classification
    as_screened: Classification
    by_patient: Classification
    both_eyes: Classification | None = None
    minus_rival: Classification | None = None
    grades: Grading | None = None
    grade_0: HealthyEyes | None = None
    clears_floors: bool
    threshold_fits: bool = True
    """False if sensitivity or specificity is clearly lower than where the default operating point was fitted."""
    subgroups: list[Subgroup]


class LesionKind(Figures):
    kind: str
    aupr: Figure
    chance: Figure
    recall: Figure
    lesion_recall: Figure
    own_aupr: Figure = None
    """Of the model's map for this kind, against all other retina."""


class Lesions(Figures):
    images: int
    referred: int
    aupr: Figure
    chance: Figure
    dice: Figure
    dice_ungated: Figure
    recall: Figure
    lesion_recall: Figure
    lesion_precision: Figure
    on_optic_disc: Figure
    mean_own_aupr: Figure = None
    by_kind: list[LesionKind]

    def __str__(self) -> str:
        return (
            f"Masks on {self.images} outlined images: pixel AUPR {with_interval(self, 'aupr')}, "
            f"where chance is {value(self, 'chance')}; Dice {with_interval(self, 'dice')}"
        )


class Metrics(BaseModel):
    val: Split | None = None
    test: Split | None = None
    lesions: Lesions | None = None

    @property
    def splits(self) -> dict[str, Split]:
        return {name: split for name, split in (("val", self.val), ("test", self.test)) if split}

    def advice(self) -> list[str]:
        if self.test is None or self.test.threshold_fits:
            return []
        return [f"The threshold does not fit these photographs as it did the model's validation set: {RECALIBRATE}."]

    def headlines(self) -> list[dict[str, str]]:
        """A row a figure, a column a split."""
        splits = {SPLIT_NAMES[name]: split for name, split in self.splits.items()}
        grades: dict[str, Figures] = {title: split.grades for title, split in splits.items() if split.grades}
        gaps: dict[str, Figures] = {title: split.minus_rival for title, split in splits.items() if split.minus_rival}
        lines = [(label, name, dict[str, Figures](splits)) for name, label in HEADLINES.items()]
        lines.append(("Could not be graded", "refused", dict[str, Figures](splits)))
        lines.append(("Quadratic kappa", "kappa", grades))
        compared = ("auroc", "sensitivity", "specificity")
        lines += [(f"{HEADLINES[name]} minus the other model's", name, gaps) for name in compared]
        rows = [{"Figure": "Images"} | {title: f"{split.images:,}" for title, split in splits.items()}]
        for label, name, columns in lines:
            if columns:
                cells = {title: with_interval(columns[title], name) if title in columns else "n/a" for title in splits}
                rows.append({"Figure": label} | cells)
        return rows
