"""Training batches. Each is a function of the seed and its step alone."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from retiscreen.data.crop_set import CropSet
from retiscreen.data.grades import is_healthy, is_referable
from retiscreen.engine.process_group import ALONE, ProcessGroup
from retiscreen.errors import RetiscreenError
from retiscreen.fundus.augment import augment
from retiscreen.fundus.lesions import plant
from retiscreen.training.settings import TrainSettings

_DRAWN_ON, _TAUGHT = 4, 2  # eyes in a step of the outliner


def stacked(crops: Sequence[np.ndarray]) -> Tensor:
    """(S, S, 4) crops to (B, 4, S, S)."""
    return torch.from_numpy(np.stack(crops)).permute(0, 3, 1, 2)


class _Augmented(Dataset[Sequence[Tensor]]):
    def __init__(self, crops: CropSet, settings: TrainSettings) -> None:
        self.crops, self.settings = crops, settings

    def augmented(self, position: int, rng: np.random.Generator) -> np.ndarray:
        crop = self.crops.crop(self.crops.rows.iloc[position])
        return augment(crop.pixels(), rng, self.settings.shift, self.settings.jitter)


class GradedBatches(_Augmented):
    """Crops and grades. Every image comes once an epoch. Several processes share the batch that one would get."""

    def __init__(self, crops: CropSet, settings: TrainSettings, group: ProcessGroup = ALONE) -> None:
        super().__init__(crops, settings)
        self._part = group.part

    def __getitem__(self, step: int) -> Sequence[Tensor]:
        size, count, seed = self.settings.batch_size, len(self.crops), self.settings.seed
        places = range(step * size, (step + 1) * size)[self._part]
        positions = [_order(seed, place // count, count)[place % count] for place in places]
        crops = list(map(self.augmented, positions, (np.random.default_rng([seed, 1, place]) for place in places)))
        return stacked(crops), torch.tensor([int(grade) for grade in self.crops.rows["grade"].iloc[positions]])


class OutlineBatches(_Augmented):
    """Grade-0 eyes with lesions drawn on, and their outlines. In the second half, referable eyes follow them."""

    def __init__(self, crops: CropSet, settings: TrainSettings) -> None:
        super().__init__(crops, settings)
        self._healthy, self._referable = (
            np.flatnonzero(is_healthy(crops.rows)),
            np.flatnonzero(is_referable(crops.rows)),
        )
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
