"""The model card that travels in a bundle."""

from pathlib import Path

from jinja2 import StrictUndefined, Template

from retiscreen.io.destination import Folder
from retiscreen.prediction.description import Description


def write_card(description: Description, folder: Path) -> None:
    text = Path(__file__).with_suffix(".md.jinja").read_text(encoding="utf-8")
    template = Template(text, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    Folder(folder).put("README.md", template.render(model=description).encode())
