"""Training batches. Each is a function of the seed and its step alone."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.data import Dataset

from retiscreen.data.crop_set import CropSet
from retiscreen.data.grades import grade_steps, is_healthy, is_referable
from retiscreen.engine.process_group import ALONE, ProcessGroup
from retiscreen.errors import RetiscreenError
from retiscreen.fundus.augment import augment, change_camera, compress, random_window
from retiscreen.fundus.lesions import MICROANEURYSM, plant_few, plant_many
from retiscreen.io.sheets import EXTRA
from retiscreen.parallel import in_order
from retiscreen.training.settings import TrainSettings

_WINDOWS = 6  # in a step of the outliner
_WINDOW_SIDE = 256
_SECOND_VIEW_EVERY = 3  # referable eyes; that one's losses count as many times
_MOST_BIAS = 1.5  # without a limit, a source of one class would teach nothing


def stacked(crops: Sequence[np.ndarray]) -> Tensor:
    """(S, S, 4) crops to (B, 4, S, S)."""
    return torch.from_numpy(np.stack(crops)).permute(0, 3, 1, 2)


class Labels(NamedTuple):
    steps: Tensor
    """(B, 4): whether the grade is 1, 2, 3 and 4 or more. NaN where unknown."""
    second_view: Tensor
    """(B,): each eye's weight in the equivariant losses. It is 0 unless the eye is referable."""
    biases: Tensor
    """(B, 4): see `source_biases`."""


def labels_of(rows: pd.DataFrame, by_source: bool = False) -> Labels:
    steps = torch.tensor(grade_steps(rows))
    biases = source_biases(rows) if by_source else torch.zeros_like(steps)
    return Labels(steps, torch.tensor(is_referable(rows).to_numpy(np.float32)), biases)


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
        self._healthy = is_healthy(crops.rows).to_numpy()

    def augmented(self, position: int, rng: np.random.Generator) -> np.ndarray:
        crop = self.crops.crop(self.crops.rows.iloc[position])
        return augment(crop.pixels(), rng, self.settings.shift, self.settings.jitter)

    def photographed(self, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return change_camera(pixels, rng) if self.settings.any_camera else pixels


class GradedBatches(_Augmented):
    """Crops, their `Labels`, and the cells (B, 1, h, w) of the map that hold a drawn lesion: NaN in a real eye.

    Every image comes once an epoch. Several processes share the batch that one would get.
    """

    def __init__(self, crops: CropSet, settings: TrainSettings, group: ProcessGroup = ALONE) -> None:
        super().__init__(crops, settings)
        self._part = group.part
        self._labels = labels_of(crops.rows, by_source=settings.any_camera)

    def __getitem__(self, step: int) -> Sequence[Tensor]:
        size = self.settings.batch_size
        places = range(step * size, (step + 1) * size)[self._part]
        crops, *others = zip(*in_order(self._eye, places, torch.get_num_threads()), strict=True)
        return stacked(crops), *map(torch.stack, others)

    def _eye(self, place: int) -> tuple[np.ndarray, Tensor, Tensor, Tensor, Tensor]:
        """The one at that place in the order of all training."""
        settings = self.settings
        epoch, turn = divmod(place, len(self.crops))
        position = _order(settings.seed, epoch, len(self.crops))[turn]
        rng = np.random.default_rng([settings.seed, 1, place])
        pixels = self.augmented(position, rng)
        steps, second_view, biases = (values[position] for values in self._labels)
        if settings.model.maps == "absolute":
            second_view = second_view * (_SECOND_VIEW_EVERY if place % _SECOND_VIEW_EVERY == 0 else 0)
        across = len(pixels) // settings.model.map_stride
        cells = torch.full((1, across, across), torch.nan)
        if self._healthy[position] and rng.random() < settings.drawn:
            numbers = torch.from_numpy(plant_few(pixels, rng))
            steps = _steps_of_drawn(numbers)
            cells = F.adaptive_max_pool2d((numbers > 0).float()[None], across)
        return self.photographed(pixels, rng), steps, second_view, biases, cells


class OutlineBatches(_Augmented):
    """Windows of grade-0 eyes with lesions drawn on, and outlines (B, 1, H, W) that hold each lesion's kind."""

    def __init__(self, crops: CropSet, settings: TrainSettings) -> None:
        super().__init__(crops, settings)
        if not self._healthy.any():
            raise RetiscreenError(
                "the outliner needs grade-0 training images: add some, or set train.model.outliner=false"
            )

    def __getitem__(self, step: int) -> Sequence[Tensor]:
        rng = np.random.default_rng([self.settings.seed, 2, step])
        windows = []
        outlines = []
        for position in rng.choice(np.flatnonzero(self._healthy), _WINDOWS):
            pixels = self.augmented(position, rng)
            window = random_window(len(pixels), min(len(pixels), _WINDOW_SIDE), rng)
            outlines.append(plant_many(pixels, window, rng))
            windows.append(compress(self.photographed(pixels[window], rng), rng))
        return stacked(windows), torch.from_numpy(np.stack(outlines)[:, None])


def _steps_of_drawn(numbers: Tensor) -> Tensor:
    """Microaneurysms alone are grade 1, and any other lesion makes it grade 2."""
    return torch.tensor([numbers.any(), (numbers > MICROANEURYSM).any(), False, False]).float()


@lru_cache(maxsize=2)
def _order(seed: int, epoch: int, count: int) -> np.ndarray:
    return np.random.default_rng([seed, 0, epoch]).permutation(count)
