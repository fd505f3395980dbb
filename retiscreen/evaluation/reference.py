"""What the registry keeps beside each version, for the drift check."""

from retiscreen.io.bundle import Record


class Reference(Record):
    """How a model scored its validation images. It is empty if they were of too few patients."""

    auroc: float | None = None
    images: int = 0
    not_graded: int = 0
    probabilities: list[float] = []
    """Of the gradable images, or evenly spaced quantiles of them."""
