"""What each component hands to the next: a typed handle on its files in the workspace."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel


@dataclass(frozen=True)
class Result:
    root: Path
    fresh: bool = True
    """False if the stage was skipped."""


class Stamps(Result):
    @property
    def folder(self) -> Path:
        return self.root / "data/stamps"

    def of(self, stage: str) -> Path:
        return self.folder / f"{stage}.json"


class Images(Result):
    @property
    def table(self) -> Path:
        return self.root / "data/images.csv"


class Splits(Result):
    @property
    def table(self) -> Path:
        return self.root / "data/splits.csv"


class Crops(Result):
    @property
    def folder(self) -> Path:
        return self.root / "data/crops"

    @property
    def set_aside(self) -> Path:
        return self.root / "data/set_aside"


class Scans(Result):
    @property
    def folder(self) -> Path:
        return self.root / "data/scans"


class Arms(Result):
    """A bundle for each."""

    @property
    def folder(self) -> Path:
        return self.root / "arms"


class Training(Result):
    @property
    def folder(self) -> Path:
        return self.root / "training"

    @property
    def network(self) -> Path:
        return self.folder / "network"

    @property
    def finished(self) -> bool:
        return (self.network / "model.json").exists()


class Model(Result):
    @property
    def folder(self) -> Path:
        return self.root / "model"


class Evaluation(Result):
    @property
    def folder(self) -> Path:
        return self.root / "reports"

    def metrics(self) -> dict[str, Any]:
        return dict(json.loads((self.folder / "metrics.json").read_text()))


class Verdict(BaseModel):
    version: str
    refused: list[str]
    """The reasons, if it was."""

    def __str__(self) -> str:
        outcome = f"refused, and no masks were published. {'. '.join(self.refused)}" if self.refused else "promoted"
        return f"Model {self.version} was {outcome}."


class Promotion(Result):
    @property
    def record(self) -> Path:
        return self.root / "reports/promotion.json"

    def verdict(self) -> Verdict:
        return Verdict.model_validate_json(self.record.read_bytes())


class Masks(Result):
    @property
    def folder(self) -> Path:
        return self.root / "masks"

    @property
    def receipt(self) -> Path:
        """Written last. DVC follows this and the table, not the many pictures."""
        return self.folder / "exported.txt"
