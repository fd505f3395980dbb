"""Settings for exporting masks."""

from typing import Literal

from retiscreen.io.settings import Place, Section


class ExportSettings(Section):
    split: Literal["train", "val", "test"] = "test"
    """Whose masks to write to masks/."""
    url: Place | None = None
    """An s3://bucket/prefix or a folder that gets them too, if the model is the champion."""
