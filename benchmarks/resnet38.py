"""A check that ResNet38 learns: the paper's model and losses, from scratch, on a few images at a small size."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import typer
from torch.utils.data import TensorDataset

from retiscreen.data.crop_set import CropSet
from retiscreen.data.grades import is_referable
from retiscreen.data.sources import read_source
from retiscreen.io.files import Files
from retiscreen.models.mil import REFERABLE
from retiscreen.models.screener import Screener
from retiscreen.profiles import training_of
from retiscreen.training.batches import labels_of, stacked
from retiscreen.training.objectives import classification
from retiscreen.training.screening import classifier_loop


def main(labels: str, steps: int = 40, size: int = 64) -> None:
    settings = training_of("paper")
    rows = read_source(Files(), labels)
    rows = rows.groupby(is_referable(rows)).head(3).assign(digest=lambda chosen: chosen["image"])
    with TemporaryDirectory() as scratch:
        made = CropSet.make(Path(scratch), rows, Files(), size, "")
        crops = stacked([made.crop(row).pixels() for row in made.rows.itertuples()])
    torch.manual_seed(0)
    network = Screener(settings.model).network
    loop = classifier_loop(network, settings, steps)
    batches = TensorDataset(*(tensor.expand(steps, *tensor.shape) for tensor in (crops, *labels_of(rows))))
    history = list(loop.run(batches, partial(classification, network, settings=settings), "Overfitting", range(steps)))
    print(f"Cross-entropy {history[0]['cross_entropy']:.3f} at first, {history[-1]['cross_entropy']:.3f} at last")
    with torch.no_grad():
        probabilities = network.eval()(crops).logits[:, REFERABLE].sigmoid()
    print(f"Grades {rows['grade'].tolist()}, probabilities {[round(p, 2) for p in probabilities.tolist()]}")


if __name__ == "__main__":
    typer.run(main)
