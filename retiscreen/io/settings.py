"""What every section of params.yaml is made of. A setting's docstring goes into that file."""

import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field


def _not_a_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("a number is needed")
    return value


Whole = Annotated[int, BeforeValidator(_not_a_boolean)]
Real = Annotated[float, BeforeValidator(_not_a_boolean), Field(allow_inf_nan=False)]
Share = Annotated[Real, Field(ge=0, le=1)]


def checked_place(place: str) -> str:
    scheme, marked, rest = place.partition("://")
    if marked and (scheme != "s3" or not re.fullmatch(r"[\w.-]+", rest.partition("/")[0])):
        raise ValueError("it must be a path or s3://bucket/prefix, with any credentials left to the environment")
    return place


Place = Annotated[str, AfterValidator(checked_place)]


class Section(BaseModel):
    # Defaults are validated so that a value is stamped alike whether or not params.yaml states it.
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, validate_default=True)
