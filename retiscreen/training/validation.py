"""The look at the validation images after each epoch."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor

from retiscreen.data.crop_set import CropSet
from retiscreen.data.grades import is_referable
from retiscreen.engine.device import computing_in, true_float32
from retiscreen.engine.loop import Loop
from retiscreen.engine.process_group import ProcessGroup
from retiscreen.models.grids import resized
from retiscreen.models.mil import REFERABLE
from retiscreen.models.screener import looks_at, mean_of_looks
from retiscreen.parallel import batched, in_order
from retiscreen.training import objectives
from retiscreen.training.batches import stacked
from retiscreen.training.monitor import collapse, save_figure_1
from retiscreen.training.settings import TrainSettings

_WATCHED_EYES = 32
_PICTURED_EYES = 4
_MOST_CURVE_IMAGES = 2000
_CPU_BATCH = 2  # more gains nothing there, and in float32 would take more memory than training does


class Validation:
    """Of the network that `loop` keeps. Every member of the process group makes the same calls."""

    def __init__(self, loop: Loop, crops: CropSet, settings: TrainSettings, group: ProcessGroup) -> None:
        self._loop = loop
        self._crops = crops
        self._settings = settings
        self._group = group

    @torch.no_grad()
    def auroc(self) -> float:
        """After the last step, it is the bundle's own. Before, it is from one quick look at a sample of each class."""
        exact = self._loop.step == self._loop.recipe.steps
        rows = self._crops.rows
        if not exact:
            rows = rows.groupby(is_referable(rows)).head(_MOST_CURVE_IMAGES // 2)
        own = rows.iloc[self._group.part]
        network = self._loop.result
        dtype = torch.float32 if exact else self._loop.recipe.dtype
        logits: list[float] = []
        with objectives.evaluating(network), computing_in(dtype, self._loop.device), true_float32():
            for batch in self._batches(own):
                by_step = mean_of_looks(network(looks_at(batch)).logits) if exact else network(batch).logits
                logits += by_step[:, REFERABLE].tolist()
        scores = pd.concat(self._group.gather(pd.Series(logits, own.index, float)))
        return float(roc_auc_score(is_referable(rows), scores[rows.index]))

    @torch.no_grad()
    def watch_maps(self, picture: Path) -> str:
        """Draw the maps of the worst eyes, and say how the map has collapsed, if it has."""
        network = self._loop.result
        rows = self._crops.usable().rows
        referable = rows[is_referable(rows)]
        worst = referable.sort_values("grade", ascending=False, kind="stable").head(_PICTURED_EYES)
        maps = []
        cells = []
        with objectives.evaluating(network):
            for output in map(network, self._batches(referable.head(_WATCHED_EYES))):
                maps.append(output.scaled.cpu())
                cells.append(resized(output.retina, output.cam.shape[-2:]).cpu())
            if self._group.leads:
                first = torch.cat(list(self._batches(worst)))
                second = objectives.second_view(self._settings).of_crops(first)
                save_figure_1(picture, first, network(first), second, network(second))
        return collapse(torch.cat(maps), torch.cat(cells))

    def _batches(self, rows: pd.DataFrame) -> Iterator[Tensor]:
        def load(chosen: list[Any]) -> Tensor:
            return stacked([self._crops.crop(row).pixels() for row in chosen])

        size = self._settings.batch_size // self._group.size // self._settings.accumulate
        if self._loop.device.type == "cpu":
            size = _CPU_BATCH
        for batch in in_order(load, batched(rows.itertuples(), size)):
            yield batch.to(self._loop.device)
