"""The look at the validation images after each epoch."""

from pathlib import Path
from typing import Any

import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor

from retiscreen.data.crop_set import CropSet
from retiscreen.data.grades import is_referable
from retiscreen.engine.loop import Loop
from retiscreen.engine.process_group import ProcessGroup
from retiscreen.models.grids import resized
from retiscreen.models.mil import REFERABLE
from retiscreen.parallel import batched, in_order
from retiscreen.training import objectives
from retiscreen.training.batches import stacked
from retiscreen.training.monitor import collapse, save_figure_1
from retiscreen.training.settings import TrainSettings

_WATCHED_EYES = 32
_PICTURED_EYES = 4
_MOST_CURVE_IMAGES = 2000


@torch.no_grad()
def validate(
    loop: Loop, crops: CropSet, settings: TrainSettings, group: ProcessGroup, picture: Path
) -> tuple[float, str]:
    """AUROC, and how the map has collapsed, if it has. Each image is scored by one member of the process group."""
    network = loop.result
    referable = is_referable(crops.rows)
    # The curve needs no more than a sample of each class.
    rows = crops.rows[referable.groupby(referable).cumcount() < _MOST_CURVE_IMAGES // 2]
    truth = is_referable(rows)
    watched = truth.index[truth][:_WATCHED_EYES]

    def load(chosen: list[Any]) -> tuple[list[Any], Tensor]:
        return chosen, stacked([crops.crop(row).pixels() for row in chosen])

    logits: dict[Any, float] = {}
    maps: dict[Any, Tensor] = {}
    with objectives.evaluating(network), torch.autocast(loop.device.type, torch.bfloat16, enabled=loop.recipe.bfloat16):
        for chosen, batch in in_order(load, batched(rows.iloc[group.part].itertuples(), settings.batch_size)):
            output = network(batch.to(loop.device))
            keys = [row.Index for row in chosen]
            logits |= zip(keys, output.logits[:, REFERABLE].tolist(), strict=True)
            pairs = torch.stack([output.scaled, resized(output.retina, output.cam.shape[-2:])], 1).cpu()
            maps |= {key: pair.clone() for key, pair in zip(keys, pairs, strict=True) if key in watched}
        if group.leads:
            worst = rows[truth].sort_values("grade", ascending=False, kind="stable").head(_PICTURED_EYES)
            first = load(list(worst.itertuples()))[1].to(loop.device)
            second = objectives.second_view(settings).of_crops(first)
            save_figure_1(picture, first, network(first), second, network(second))
    for their_logits, their_maps in group.gather((logits, maps)):
        logits = logits | their_logits
        maps = maps | their_maps
    auroc = roc_auc_score(truth, [logits[key] for key in rows.index])
    return float(auroc), collapse(*torch.stack([maps[key] for key in watched], 1))
