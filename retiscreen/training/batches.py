"""Training batches. Each is a function of the seed and its step alone."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.utils.data import Dataset

from retiscreen.data.crop_set import CropSet
from retiscreen.data.grades import grade_steps, is_healthy, is_referable
from retiscreen.engine.process_group import ALONE, ProcessGroup
from retiscreen.errors import RetiscreenError
from retiscreen.fundus.augment import augment, change_camera
from retiscreen.fundus.lesions import plant
from retiscreen.io.sheets import EXTRA
from retiscreen.training.settings import TrainSettings

_DRAWN_ON = 4  # eyes in a step of the outliner
_TAUGHT = 2
_MOST_BIAS = 1.5  # without a limit, a source of one class would teach nothing


def stacked(crops: Sequence[np.ndarray]) -> Tensor:
    """(S, S, 4) crops to (B, 4, S, S)."""
    return torch.from_numpy(np.stack(crops)).permute(0, 3, 1, 2)


class Labels(NamedTuple):
    steps: Tensor
    """(B, 4): whether the grade is 1, 2, 3 and 4 or more. NaN where unknown."""
    referable: Tensor
    """(B,)"""
    biases: Tensor
    """(B, 4): see `source_biases`."""


def labels_of(rows: pd.DataFrame, by_source: bool = False) -> Labels:
    steps = torch.tensor(grade_steps(rows))
    biases = source_biases(rows) if by_source else torch.zeros_like(steps)
    return Labels(steps, torch.tensor(is_referable(rows).to_numpy()), biases)


def source_biases(rows: pd.DataFrame) -> Tensor:
    """(B, 4): the log odds of each step between grades in each row's source, less those in all rows.

    Added to the logits in training, they leave the network nothing to gain by recognising the camera. A source is a
    label table, or a value of its `source` column.
    """
    sources = [rows[column].fillna("") for column in ("table", f"{EXTRA}source") if column in rows]
    steps = pd.DataFrame(grade_steps(rows), rows.index)
    biases = steps.groupby(sources).transform(_log_odds) - steps.apply(_log_odds)
    return torch.tensor(biases.to_numpy(np.float32)).clamp(-_MOST_BIAS, _MOST_BIAS)


def _log_odds(labels: pd.Series) -> float:
    return float(np.log((labels.sum() + 1) / ((1 - labels).sum() + 1)))


class _Augmented(Dataset[Sequence[Tensor]]):
    def __init__(self, crops: CropSet, settings: TrainSettings) -> None:
        self.crops = crops
        self.settings = settings

    def augmented(self, position: int, rng: np.random.Generator) -> np.ndarray:
        crop = self.crops.crop(self.crops.rows.iloc[position])
        moved = augment(crop.pixels(), rng, self.settings.shift, self.settings.jitter)
        return change_camera(moved, rng) if self.settings.any_camera else moved


class GradedBatches(_Augmented):
    """Crops and labels. Every image comes once an epoch. Several processes share the batch that one would get."""

    def __init__(self, crops: CropSet, settings: TrainSettings, group: ProcessGroup = ALONE) -> None:
        super().__init__(crops, settings)
        self._part = group.part
        self._labels = labels_of(crops.rows, by_source=settings.any_camera)

    def __getitem__(self, step: int) -> Sequence[Tensor]:
        size = self.settings.batch_size
        seed = self.settings.seed
        count = len(self.crops)
        places = range(step * size, (step + 1) * size)[self._part]
        positions = [_order(seed, place // count, count)[place % count] for place in places]
        generators = [np.random.default_rng([seed, 1, place]) for place in places]
        crops = list(map(self.augmented, positions, generators))
        return stacked(crops), *(values[positions] for values in self._labels)


class OutlineBatches(_Augmented):
    """Grade-0 eyes with lesions drawn on, and their outlines. In the second half, referable eyes follow them."""

    def __init__(self, crops: CropSet, settings: TrainSettings) -> None:
        super().__init__(crops, settings)
        self._healthy = np.flatnonzero(is_healthy(crops.rows))
        self._referable = np.flatnonzero(is_referable(crops.rows))
        if not len(self._healthy):
            raise RetiscreenError(
                "the outliner needs grade-0 training images: add some, or set train.model.outliner=false"
            )

    def __getitem__(self, step: int) -> Sequence[Tensor]:
        rng = np.random.default_rng([self.settings.seed, 2, step])
        crops = [self.augmented(position, rng) for position in rng.choice(self._healthy, _DRAWN_ON)]
        outlines = np.stack([plant(crop, rng) for crop in crops])
        if 2 * step >= self.settings.outliner_steps:
            crops += [self.augmented(position, rng) for position in rng.choice(self._referable, _TAUGHT)]
        return stacked(crops), torch.from_numpy(outlines[:, None])


@lru_cache(maxsize=2)
def _order(seed: int, epoch: int, count: int) -> np.ndarray:
    return np.random.default_rng([seed, 0, epoch]).permutation(count)
