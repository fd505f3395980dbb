"""Settings for finding, splitting and cropping photographs."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from retiscreen.io.settings import Place, Section, Share, Whole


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
