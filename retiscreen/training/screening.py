"""Training a screening model: first the classifier, then the outliner."""

import hashlib
import math
from functools import partial
from pathlib import Path

import pandas as pd
import torch

from retiscreen import __version__
from retiscreen.data.crop_set import CropSet
from retiscreen.engine.checkpoints import Checkpoints, folder_for, mark_finished
from retiscreen.engine.device import if_out_of_memory, training_device, training_dtype
from retiscreen.engine.loop import Loop, Recipe
from retiscreen.engine.process_group import ALONE, ProcessGroup, launched, under_torchrun
from retiscreen.engine.replicas import Objective
from retiscreen.engine.weights import packed
from retiscreen.errors import RetiscreenError
from retiscreen.io.bundle import Bundle
from retiscreen.io.destination import Folder
from retiscreen.io.files import Files
from retiscreen.io.sheets import EXTRA
from retiscreen.io.tables import write_table
from retiscreen.models.networks import Network
from retiscreen.models.screener import Screener
from retiscreen.prediction.description import Description, Preprocessing, ScreeningLineage
from retiscreen.progress import log
from retiscreen.training import objectives
from retiscreen.training.batches import GradedBatches, OutlineBatches
from retiscreen.training.settings import TrainSettings
from retiscreen.training.start import Start
from retiscreen.training.validation import Validation

_OUTLINER_RATE = 4e-3
_OUTLINER_DECAY = 0.02
_NO_BEARING_ON_THE_WEIGHTS = {"checkpoint_minutes", "processes", "compile"}


def train_model(
    crops: CropSet, settings: TrainSettings, files: Files, out: Path, code_version: str, checkpoints: Path
) -> None:
    """Write `curves.csv` and `maps/` as training goes, and at its end `network/`, a bundle not yet calibrated.

    It goes on from a checkpoint only if the settings, images, starting weights and code are the same.
    """
    device = training_device(settings.device)
    group = under_torchrun() or ProcessGroup(0, settings.processes)
    if settings.batch_size % (group.size * settings.accumulate):
        parts = f", each in {settings.accumulate} parts" if settings.accumulate > 1 else ""
        raise RetiscreenError(
            f"train.batch_size ({settings.batch_size}) cannot be shared equally by {group.size} processes{parts}"
        )
    seen = crops.of("train", "val").usable()
    trains_outliner = settings.model.has_outliner and settings.outliner_steps > 0
    outline_batches = OutlineBatches(seen.of("train"), settings) if trains_outliner else None
    labelled_crops = seen.rows[["crop_hash", "grade", "referable", "split"]].to_csv(index=False)
    data_hash = hashlib.sha256(labelled_crops.encode()).hexdigest()[:20]
    start = Start.of(settings, files)
    inputs = {"data": data_hash, "code": code_version, "weights": start.digest}
    folder = folder_for(checkpoints, inputs | settings.model_dump(exclude=_NO_BEARING_ON_THE_WEIGHTS))

    work = partial(_train_classifier, crops, settings, start, folder, out)
    with launched(work, settings.processes, device) as (screener, curves, collapsed):
        if not group.leads:
            return
        if screener.outliner is not None and outline_batches is not None:
            _train_outliner(screener.outliner, outline_batches, folder / "outliner")
    drawn = f"{EXTRA}synthetic" in seen.rows and bool((seen.rows[f"{EXTRA}synthetic"] == "yes").all())
    lineage = ScreeningLineage(
        parameters={"train": settings.model_dump()},
        data_hash=data_hash,
        images={split: len(seen.of(split)) for split in ("train", "val")},
        synthetic=drawn or start.synthetic,
        version=__version__,
        code_hash=code_version,
        curves=curves,
        collapse=collapsed,
    )
    size = len(seen.crop(seen.rows.iloc[0]).pixels())
    description = Description(architecture=settings.model, preprocessing=Preprocessing(size=size), lineage=lineage)
    Bundle(description, packed(screener)).save(out / "network")
    mark_finished(folder)


def classifier_loop(
    network: Network,
    settings: TrainSettings,
    steps: int,
    checkpoints: Checkpoints | None = None,
    group: ProcessGroup = ALONE,
) -> Loop:
    rates = dict.fromkeys(network.parameters(), settings.learning_rate * settings.head_rate_factor)
    rates |= dict.fromkeys(network.backbone.parameters(), settings.learning_rate)
    recipe = Recipe(
        steps,
        settings.optimiser,
        settings.weight_decay,
        settings.stabilise,
        training_dtype(settings.precision, next(network.parameters()).device),
        settings.seed,
        settings.accumulate,
        memory_remedy(settings, group),
    )
    loop = Loop(network, rates, recipe, checkpoints, group)
    if settings.compile and group.size == 1:
        network.backbone.compile(dynamic=False)
    return loop


def classifier_objective(loop: Loop, settings: TrainSettings, group: ProcessGroup = ALONE) -> Objective:
    """One process on a CPU has memory to spare, and makes one backward pass."""
    backward = None if loop.device.type == "cpu" and group.size == 1 else loop.backward
    assert isinstance(loop.network, Network)
    return partial(objectives.classification, loop.network, settings=settings, backward=backward)


def memory_remedy(settings: TrainSettings, group: ProcessGroup) -> str:
    images = settings.batch_size // group.size
    smaller = [parts for parts in range(settings.accumulate + 1, images + 1) if images % parts == 0]
    if not smaller:
        return "lower preprocess.size, or choose a smaller train.model.backbone"
    return f"set train.accumulate={smaller[0]}, which keeps the batch size"


def _train_classifier(
    crops: CropSet, settings: TrainSettings, start: Start, folder: Path, out: Path, group: ProcessGroup
) -> tuple[Screener, list[dict[str, float]], str]:
    """The model, its curves, and how the map had collapsed at the end. No epoch is picked: the last is kept."""
    torch.manual_seed(settings.seed)
    with if_out_of_memory():
        screener = start.screener().to(training_device(settings.device))
    training = crops.of("train").usable()
    network = screener.network
    per_epoch = len(training) / settings.batch_size
    epoch_ends = [math.ceil(epoch * per_epoch) for epoch in range(1, math.ceil(settings.epochs))]
    checkpoints = Checkpoints(folder / "classifier", settings.checkpoint_minutes)
    loop = classifier_loop(network, settings, math.ceil(settings.epochs * per_epoch), checkpoints, group)
    objective = classifier_objective(loop, settings, group)
    scored = crops.rows["status"].isin(("ok", "ungradable"))
    validation = Validation(loop, crops.where(scored).of("val"), settings, group)
    curves = loop.notes
    collapsed = ""
    for means in loop.run(GradedBatches(training, settings, group), objective, "Training", epoch_ends):
        picture = Path("maps", f"epoch_{len(curves) + 1:03}.jpg")
        with if_out_of_memory(loop.recipe.memory_remedy):
            auroc = validation.auroc()
            collapsed = validation.watch_maps(folder / picture)
        figures = {name: round(value, 5) for name, value in ({"val_auroc": auroc} | means).items()}
        curves.append({"epoch": round(loop.step / per_epoch, 2), **figures})
        if group.leads:
            # DVC empties `out` before a stage resumes, so the pictures are kept with the checkpoints.
            _copy_pictures(folder / "maps", out / "maps")
            write_table(pd.DataFrame(curves), out / "curves.csv")
            log.info("Epoch %d: cross-entropy %.3f, validation AUROC %.3f", len(curves), means["cross_entropy"], auroc)
            if collapsed:
                log.warning("Warning: %s. See %s", collapsed, out / picture)
    network.load_state_dict(loop.result.state_dict())
    return screener, curves, collapsed


def _copy_pictures(source: Path, target: Path) -> None:
    """Each is replaced whole, so a kill leaves none half written."""
    for picture in source.iterdir():
        Folder(target).put(picture.name, picture.read_bytes())


def _train_outliner(outliner: torch.nn.Module, batches: OutlineBatches, folder: Path) -> None:
    """On one process: its batch is a few eyes, and its Dice loss is of the whole batch."""
    settings = batches.settings
    dtype = training_dtype(settings.precision, torch.device(settings.device))
    recipe = Recipe(settings.outliner_steps, "adamw", _OUTLINER_DECAY, True, dtype, settings.seed)
    checkpoints = Checkpoints(folder, settings.checkpoint_minutes)
    loop = Loop(outliner, dict.fromkeys(outliner.parameters(), _OUTLINER_RATE), recipe, checkpoints)
    for _ in loop.run(batches, partial(objectives.outlining, outliner), "Training the outliner"):
        outliner.load_state_dict(loop.result.state_dict())
