"""The fitted gate as a bundle stores it."""

import base64
from typing import NamedTuple, Self

import numpy as np
from safetensors.numpy import load, save

from retiscreen.io.bundle import Record


class Quality(NamedTuple):
    """A multinomial logistic regression on the cues: clear, and then each of `DEFECTS`."""

    weight: np.ndarray
    bias: np.ndarray


class Typical(NamedTuple):
    """A Gaussian over the appearance of retinas, with a covariance of low rank plus a constant."""

    mean: np.ndarray
    scale: np.ndarray
    """Once the features are divided by it, the constant is 1."""
    shrink: np.ndarray
    """(K, C): each principal axis, times the root of the share of a squared step along it that does not count."""


class Gate(Record):
    photographs: int
    """How many it was fitted on."""
    marked_ungradable: int
    """How many more a table marked as ungradable."""
    poor_from: float
    """A picture is poor when its probability of a defect is this or more."""
    foreign_from: float
    """It is foreign when its distance from the typical retina is this or more."""
    tensors: str
    """A safetensors file in Base64, with the fields of `Quality` and `Typical`."""

    @classmethod
    def of(cls, quality: Quality, typical: Typical, **fields: float) -> Self:
        arrays = quality._asdict() | typical._asdict()
        stored = save({name: np.ascontiguousarray(values, np.float32) for name, values in arrays.items()})
        return cls.model_validate(fields | {"tensors": base64.b64encode(stored).decode()})

    def arrays(self) -> dict[str, np.ndarray]:
        return load(base64.b64decode(self.tensors))
