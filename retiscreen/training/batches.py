"""Training batches. Each is a function of the seed and its step alone."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.utils.data import Dataset

from retiscreen.data.crop_set import CropSet
from retiscreen.data.grades import grade_steps, is_healthy, is_referable
from retiscreen.engine.process_group import ALONE, ProcessGroup
from retiscreen.errors import RetiscreenError
from retiscreen.fundus.augment import augment
from retiscreen.fundus.lesions import plant
from retiscreen.training.settings import TrainSettings

_DRAWN_ON, _TAUGHT = 4, 2  # eyes in a step of the outliner


def stacked(crops: Sequence[np.ndarray]) -> Tensor:
    """(S, S, 4) crops to (B, 4, S, S)."""
    return torch.from_numpy(np.stack(crops)).permute(0, 3, 1, 2)


def labels_of(rows: pd.DataFrame) -> tuple[Tensor, Tensor]:
    """Whether each grade is 1, 2, 3 and 4 or more (B, 4), NaN where unknown; and whether it is referable (B,)."""
    return torch.tensor(grade_steps(rows)), torch.tensor(is_referable(rows).to_numpy())


class _Augmented(Dataset[Sequence[Tensor]]):
    def __init__(self, crops: CropSet, settings: TrainSettings) -> None:
        self.crops = crops
        self.settings = settings

    def augmented(self, position: int, rng: np.random.Generator) -> np.ndarray:
        crop = self.crops.crop(self.crops.rows.iloc[position])
        return augment(crop.pixels(), rng, self.settings.shift, self.settings.jitter)


class GradedBatches(_Augmented):
    """Crops and labels. Every image comes once an epoch. Several processes share the batch that one would get."""

    def __init__(self, crops: CropSet, settings: TrainSettings, group: ProcessGroup = ALONE) -> None:
        super().__init__(crops, settings)
        self._part = group.part
        self._steps, self._referable = labels_of(crops.rows)

    def __getitem__(self, step: int) -> Sequence[Tensor]:
        size = self.settings.batch_size
        seed = self.settings.seed
        count = len(self.crops)
        places = range(step * size, (step + 1) * size)[self._part]
        positions = [_order(seed, place // count, count)[place % count] for place in places]
        generators = [np.random.default_rng([seed, 1, place]) for place in places]
        crops = list(map(self.augmented, positions, generators))
        return stacked(crops), self._steps[positions], self._referable[positions]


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
