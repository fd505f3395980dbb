"""Charts as SVG."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_STYLE = {"svg.hashsalt": "retiscreen", "font.size": 10, "axes.spines.top": False, "axes.spines.right": False}


@contextmanager
def chart(drawn: dict[str, bytes], title: str, x: str, y: str) -> Iterator[Axes]:
    with rc_context(_STYLE):  # type: ignore[arg-type]
        figure, file = Figure(figsize=(3.6, 3.4), layout="constrained"), io.BytesIO()
        axes = figure.add_subplot(xlabel=x, ylabel=y)
        axes.grid(color="#eee")
        yield axes
        axes.legend(frameon=False)
        figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    drawn[title] = file.getvalue()
