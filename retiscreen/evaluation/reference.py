"""What the registry keeps beside each version, for the drift check."""

from retiscreen.io.bundle import Record


class Reference(Record):
    """How a model scored its validation images."""

    auroc: float
    images: int
    not_graded: int
    probabilities: list[float]
    """Of the gradable images, or evenly spaced quantiles of them."""
