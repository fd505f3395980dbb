"""The model card that travels in a bundle."""

from pathlib import Path

import pandas as pd
from jinja2 import StrictUndefined, Template

from retiscreen.evaluation.data_summary import TITLES, sources_of
from retiscreen.prediction.description import Description
from retiscreen.reporting.disclosure import MIN_PATIENTS
from retiscreen.reporting.phrases import today


def card(description: Description, rows: pd.DataFrame) -> bytes:
    """`rows` are the images that went into it here."""
    text = Path(__file__).with_suffix(".md.jinja").read_text(encoding="utf-8")
    template = Template(text, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    sources = [source.disclosable() for source in sources_of(rows) if source.rows["patient"].nunique() >= MIN_PATIENTS]
    return template.render(model=description, date=today(), titles=TITLES, sources=sources).encode(errors="replace")


def with_promotion(written: bytes, replaced: str | None) -> bytes:
    """The card as a store keeps it."""
    instead = f"in place of {replaced}, which it was judged no worse than" if replaced else "as the first champion"
    return written + f"\nIt cleared the floors, and was promoted on {today()} {instead}.\n".encode()
