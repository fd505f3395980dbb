"""Training a screening model: first the classifier, then the outliner."""

import hashlib
import math
from functools import partial
from pathlib import Path

import pandas as pd
import torch
from safetensors.torch import save
from sklearn.metrics import roc_auc_score

from retiscreen import __version__
from retiscreen.bundle import Bundle, Description, Lineage, Preprocessing
from retiscreen.data.crop_set import CropSet
from retiscreen.data.files import Files
from retiscreen.data.labels import EXTRA
from retiscreen.data.splits import is_referable
from retiscreen.data.tables import write_table
from retiscreen.device import training_device, uses_bfloat16
from retiscreen.models.cam import resized
from retiscreen.models.mil import REFERABLE
from retiscreen.models.networks import Network
from retiscreen.models.screener import Screener
from retiscreen.parallel import batched
from retiscreen.progress import log
from retiscreen.settings import TrainSettings
from retiscreen.training import objectives
from retiscreen.training.batches import GradedBatches, OutlineBatches, stacked
from retiscreen.training.loop import Loop, Recipe
from retiscreen.training.monitor import collapse, save_figure_1

_OUTLINER_RATE, _OUTLINER_DECAY = 4e-3, 0.02
_WATCHED_EYES, _PICTURED_EYES, _MOST_CURVE_IMAGES = 32, 4, 2000


def train_model(crops: CropSet, settings: TrainSettings, files: Files, out: Path, code_hash: str) -> None:
    """Write `curves.csv` and `maps/` as training goes, and at its end `network/`, a bundle not yet calibrated."""
    device = training_device(settings.device)
    bfloat16 = uses_bfloat16(settings.precision, device)
    seen = crops.of("train", "val").usable()
    training, validation = seen.of("train"), seen.of("val")
    outline_batches = OutlineBatches(training, settings) if settings.model.has_outliner else None
    torch.manual_seed(settings.seed)
    weights = files.local(path) if (path := settings.model.weights_file) else settings.model.weights
    screener = Screener(settings.model, weights).to(device)

    curves, collapsed = _train_classifier(screener.network, training, validation, settings, bfloat16, out)
    if screener.outliner is not None and outline_batches is not None:
        recipe = Recipe(settings.outliner_steps, "adamw", _OUTLINER_DECAY, stabilise=True, bfloat16=bfloat16)
        loop = Loop(screener.outliner, dict.fromkeys(screener.outliner.parameters(), _OUTLINER_RATE), recipe)
        for _ in loop.run(
            outline_batches, partial(objectives.outlining, loop.network, loop.result), "Training the outliner"
        ):
            pass
        screener.outliner.load_state_dict(loop.result.state_dict())

    lineage = Lineage(
        parameters={"train": settings.model_dump()},
        data_hash=hashlib.sha256(seen.rows[["crop_hash", "grade", "split"]].to_csv(index=False).encode()).hexdigest()[
            :20
        ],
        images={"train": len(training), "val": len(validation)},
        synthetic=f"{EXTRA}synthetic" in seen.rows and bool((seen.rows[f"{EXTRA}synthetic"] == "yes").all()),
        version=__version__,
        code_hash=code_hash,
        curves=curves,
        collapse=collapsed,
    )
    size = len(seen.crop(seen.rows.iloc[0]).pixels())
    description = Description(architecture=settings.model, preprocessing=Preprocessing(size=size), lineage=lineage)
    tensors = {name: tensor.cpu().contiguous() for name, tensor in screener.state_dict().items()}
    Bundle(description, save(tensors)).save(out / "network")


def classifier_loop(network: Network, settings: TrainSettings, steps: int, bfloat16: bool) -> Loop:
    rates = dict.fromkeys(network.parameters(), settings.learning_rate * settings.head_rate_factor)
    rates |= dict.fromkeys(network.backbone.parameters(), settings.learning_rate)
    return Loop(network, rates, Recipe(steps, settings.optimiser, settings.weight_decay, settings.stabilise, bfloat16))


def _train_classifier(
    network: Network, training: CropSet, validation: CropSet, settings: TrainSettings, bfloat16: bool, out: Path
) -> tuple[list[dict[str, float]], str]:
    """The curves, and how the map had collapsed at the end. The last weights are kept: no epoch is picked."""
    per_epoch = len(training) / settings.batch_size
    steps = math.ceil(settings.epochs * per_epoch)
    loop = classifier_loop(network, settings, steps, bfloat16)
    objective = partial(objectives.classification, network, settings=settings)
    curves: list[dict[str, float]] = []
    recent, collapsed = [], ""
    for step, terms in enumerate(loop.run(GradedBatches(training, settings), objective, "Training"), 1):
        recent.append(terms)
        if step == steps or step >= (len(curves) + 1) * per_epoch:
            picture = out / "maps" / f"epoch_{len(curves) + 1:03}.jpg"
            auroc, collapsed = _validate(loop, validation, settings, picture)
            means = pd.DataFrame(recent).fillna(0).mean().round(5).to_dict()
            curves.append({"epoch": round(step / per_epoch, 2), "val_auroc": round(auroc, 5), **means})
            recent = []
            write_table(pd.DataFrame(curves), out / "curves.csv")
            log.info("Epoch %d: cross-entropy %.3f, validation AUROC %.3f", len(curves), means["cross_entropy"], auroc)
            if collapsed:
                log.warning("Warning: %s. See %s", collapsed, picture)
    network.load_state_dict(loop.result.state_dict())
    return curves, collapsed


@torch.no_grad()
def _validate(loop: Loop, validation: CropSet, settings: TrainSettings, picture: Path) -> tuple[float, str]:
    network, device = loop.result, next(loop.result.parameters()).device
    referable = is_referable(validation.rows)
    # The curve needs no more than a sample of each class.
    rows = validation.rows[referable.groupby(referable).cumcount() < _MOST_CURVE_IMAGES // 2]
    truth = is_referable(rows)

    def load(chosen: list[object]) -> torch.Tensor:
        return stacked([validation.crop(row).pixels() for row in chosen]).to(device)

    with objectives.evaluating(network), torch.autocast(device.type, torch.bfloat16, enabled=loop.recipe.bfloat16):
        logits, cams, retinas = [], [], []
        for chosen in batched(rows.itertuples(), settings.batch_size):
            output = network(load(list(chosen)))
            logits += output.logits[:, REFERABLE].tolist()
            cams.append(output.scaled.cpu())
            retinas.append(resized(output.retina, output.cam.shape[-2:]).cpu())
        pictured = load(
            list(rows[truth].sort_values("grade", ascending=False, kind="stable").head(_PICTURED_EYES).itertuples())
        )
        second = objectives.second_view(settings).of_crops(pictured)
        save_figure_1(picture, pictured, network(pictured), second, network(second))
    watched = torch.tensor(truth.tolist()).nonzero()[:_WATCHED_EYES, 0]
    return float(roc_auc_score(truth, logits)), collapse(torch.cat(cams)[watched], torch.cat(retinas)[watched])
