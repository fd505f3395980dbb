"""What the gate asks of a model that is up for promotion, and what it answers."""

from typing import NamedTuple, Protocol

from pydantic import BaseModel, ConfigDict

from retiscreen.io.bundle import Bundle, D, Record
from retiscreen.promotion.rules import Gaps

RESAMPLES = 2000
VERDICT_PAGE = "promotion.html"


class Validated(Record):
    """What every version in a store has of its validation. A pipeline may keep more in the same file."""

    model_config = ConfigDict(extra="ignore")
    auroc: float | None


class Comparison(NamedTuple):
    gaps: Gaps | None
    reasons: list[str]
    """For refusing the model."""


class Candidate(Protocol[D]):
    @property
    def bundle(self) -> Bundle[D]: ...

    def below_floors(self) -> list[str]: ...

    def against(self, champion: Bundle[D]) -> Comparison:
        """On the validation patients that the champion was not trained on."""

    def files(self, replaced: str | None) -> dict[str, bytes]:
        """As the store is to keep them, if it takes that version's place."""

    def reference(self) -> Record:
        """At least what `Validated` has."""


class Verdict(BaseModel):
    version: str
    refused: list[str]
    """The reasons, if it was."""
    champion: str | None = None
    """The one that it was judged beside."""
    gaps: Gaps | None = None
    """To that champion. None if there was none, or the model was under a floor."""

    def __str__(self) -> str:
        outcome = f"refused, and no masks were published. {'. '.join(self.refused)}" if self.refused else "promoted"
        return f"Model {self.version} was {outcome}."

    @property
    def comparison(self) -> str:
        """The gaps in a sentence, if there are any."""
        phrases = self.gaps.phrases() if self.gaps else {}
        listed = ", ".join(f"{title} {phrase}" for title, phrase in phrases.items())
        return listed and f"Minus model {self.champion} on validation, with 95% intervals: {listed}."
