"""Settings for finding, splitting and cropping photographs."""

import re
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from retiscreen.io.settings import Place, Section, Share, Whole, checked_place

UNKNOWN = "unknown"
LOCAL = "local"
Column = Literal[
    "image",
    "grade",
    "referable",
    "gradable",
    "patient",
    "eye",
    "split",
    "left_image",
    "right_image",
    "left_grade",
    "right_grade",
]


class LabelSource(Section):
    """A label table or a folder of class folders, and what cannot be told from it."""

    path: Place
    images: Place | None = None
    """Where a table's photographs are, if not below its own folder."""
    split: Literal["train", "val", "test", "hash"] | None = None
    """The split of every row. `hash` ignores the splits that the source gives."""
    columns: dict[Column, str] = {}
    """The title of each column that is not recognised. An empty title says that there is no such column."""
    scale: Literal["icdr", "referable", "messidor"] | None = None
    """What the grades mean, where they could mean two things."""
    patients: str | None = None
    """`unknown`: an image with no patient is a person of its own. `local`: its ids hold in no other table. Anything
    else is a regular expression whose first group finds the patient in a file's name or path."""

    @classmethod
    def of(cls, source: "LabelSource | str") -> "LabelSource":
        return cls(path=source) if isinstance(source, str) else source

    @field_validator("patients")
    @classmethod
    def _a_word_or_a_pattern(cls, rule: str | None) -> str | None:
        try:
            usable = rule in (None, UNKNOWN, LOCAL) or re.compile(rule or "").groups > 0
        except re.error:
            usable = False
        if not usable:
            raise ValueError(rf"it must be {UNKNOWN}, {LOCAL}, or a regular expression with a group, such as ^(\d+)_")
        return rule


def option(name: str, value: str) -> str:
    """For a message: how to give a `LabelSource` a value, on the command line and in a workspace."""
    return f"--{name} {value} (`{name}: {value}` in download.labels)"


def _in_the_form_meant(source: object) -> object:
    """Checked before the union is, which would report the faults of both forms under names of its own."""
    return checked_place(source) if isinstance(source, str) else LabelSource.model_validate(source)


_Source = Annotated[str | LabelSource, BeforeValidator(_in_the_form_meant)]


class DownloadSettings(Section):
    labels: list[_Source] = []
    """Label tables or class folders: each a path, or `path` with details such as `images`. Add new ones at the end."""
    corrections: list[_Source] = []
    """Tables whose grades override the others', or folders of them. The last one wins."""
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
    """Another seed splits the patients anew."""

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
