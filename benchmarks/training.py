"""Training images a second for a profile, loader included, beside the same model run as the public SEAM code runs it.

It needs only the model package, and no pretrained weights: python -m benchmarks.training --profile default
"""

import gc
import time
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import typer
from torch.utils.data import TensorDataset

from benchmarks.seam_baseline import baseline_steps
from retiscreen.data.crop_set import CropSet
from retiscreen.data.grades import is_referable
from retiscreen.data.inventory import take_inventory
from retiscreen.data.settings import DownloadSettings
from retiscreen.engine.device import training_device, training_dtype
from retiscreen.fundus.synthetic import write_set
from retiscreen.io.files import Files
from retiscreen.io.memo import Memo
from retiscreen.models.screener import Screener
from retiscreen.profiles import training_of
from retiscreen.training.batches import GradedBatches
from retiscreen.training.screening import classifier_loop, classifier_objective
from retiscreen.training.settings import TrainSettings

_PAPER_TFLOP = 3.4  # for an image at 512 px, both views, forward and backward


def ours(crops: CropSet, settings: TrainSettings, steps: int, loaded: bool = False) -> float:
    """Images a second over `steps`, after as many to warm up. With `loaded`, the batches are ready on the device."""
    network = Screener(settings.model).network.to(settings.device)
    batches: GradedBatches | TensorDataset = GradedBatches(crops, settings)
    loop = classifier_loop(network, settings, 2 * steps)
    if loaded:
        ready = [(pixels.to(settings.device), *labels) for pixels, *labels in map(batches.__getitem__, range(8))]
        batches = list(islice(cycle(ready), 2 * steps))  # type: ignore[assignment]
        loop.loaders = 0
    start, end = (time.perf_counter() for _ in loop.run(batches, classifier_objective(loop, settings), "", [steps]))
    return steps * settings.batch_size / (end - start)


def baseline(crops: CropSet, settings: TrainSettings, steps: int) -> float:
    """Likewise. It needs about three times our memory, so its batch is halved until it fits."""
    while True:
        try:
            times = [time.perf_counter() for _ in islice(baseline_steps(crops, settings), 2 * steps)]
            return steps * settings.batch_size / (times[-1] - times[-1 - steps])
        except torch.OutOfMemoryError:
            if settings.batch_size < 2:
                raise
        settings = settings.model_copy(update={"batch_size": settings.batch_size // 2})
        print(f"The baseline ran out of memory, and goes on with batches of {settings.batch_size}")
        _start_afresh()


def _start_afresh() -> None:
    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()


def matrix_tflops(dtype: torch.dtype) -> float:
    square = torch.randn(8192, 8192, device="cuda", dtype=dtype)
    for repeats in (10, 200):
        start = time.perf_counter()
        for _ in range(repeats):
            product = square @ square
        product[0, 0].item()
    return repeats * 2 * 8192**3 / (time.perf_counter() - start) / 1e12


def main(
    profile: str = "default", device: str = "cuda", steps: int = 40, size: int = 512, referable: float = 0.2
) -> None:
    """`referable` is the share of such eyes, which alone get a second view. EyePACS has 0.2."""
    on_gpu = training_device(device).type == "cuda"
    settings = training_of(profile).model_copy(update={"device": device})
    runs: dict[str, Callable[[CropSet], float]] = {
        "baseline": lambda crops: baseline(crops, settings, steps),
        "ours": lambda crops: ours(crops, settings, steps),
    }
    if on_gpu:
        runs["ours, with no loader"] = lambda crops: ours(crops, settings, steps, loaded=True)
        in_float16 = settings.model_copy(update={"precision": "float16"})
        runs["ours, in float16"] = lambda crops: ours(crops, in_float16, steps)
        runs["ours, compiled"] = lambda crops: ours(crops, settings.model_copy(update={"compile": True}), steps)
        dtype = training_dtype("auto", torch.device(device))
        limit = matrix_tflops(dtype)
        print(f"{torch.cuda.get_device_name()}: {limit:.0f} TFLOP/s on matrices of {dtype}")
    with TemporaryDirectory() as scratch:
        write_set(Path(scratch), patients=25, height=540)
        images = take_inventory(Files(), DownloadSettings(labels=[scratch]), Memo())
        made = CropSet.make(Path(scratch, "crops"), images, Files(), size, "")
        ill = is_referable(made.rows)
        weights = ill * referable / ill.sum() + ~ill * (1 - referable) / (~ill).sum()
        crops = CropSet(made.folder, made.rows.loc[made.rows.index.repeat((400 * weights).round())])
        rates: dict[str, float] = {}
        for name, run in runs.items():
            if on_gpu:
                _start_afresh()
            rate = run(crops)
            rates[name] = rate
            line = f"{profile}, {size} px, {name}: {rate:.1f} generated images/s, {rate / rates['baseline']:.2f}x"
            if on_gpu:
                line += f", {torch.cuda.max_memory_allocated() / 2**30:.1f} GiB"
                line += f", {rate * _PAPER_TFLOP / limit:.0%} of the matrix rate" * (profile == "paper" and size == 512)
            print(line, flush=True)
    if on_gpu:
        print(f"Waiting for data: {max(0, 1 - rates['ours'] / rates['ours, with no loader']):.1%} of the time")


if __name__ == "__main__":
    typer.run(main)
