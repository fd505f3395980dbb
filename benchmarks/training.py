"""Training images a second for a profile, loader included, in float32 and in the profile's own precision."""

import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import typer
from ruamel.yaml import YAML

from components.params import checked, from_profile
from retiscreen.data.crop_set import CropSet
from retiscreen.data.files import Files
from retiscreen.data.inventory import take_inventory
from retiscreen.data.memo import Memo
from retiscreen.device import training_device, uses_bfloat16
from retiscreen.fundus.synthetic import write_set
from retiscreen.models.screener import Screener
from retiscreen.settings import DownloadSettings
from retiscreen.training.batches import GradedBatches
from retiscreen.training.objectives import classification
from retiscreen.training.screening import classifier_loop


def main(profile: str = "default", device: str = "cuda", steps: int = 60) -> None:
    settings, where = checked(YAML().load(from_profile(profile, {}))).train, training_device(device)
    with TemporaryDirectory() as scratch:
        write_set(Path(scratch), patients=25, height=540)
        images = take_inventory(Files(), DownloadSettings(labels=[scratch]), Memo())
        batches = GradedBatches(CropSet.make(Path(scratch, "crops"), images, Files(), 512, ""), settings)
        for bfloat16 in dict.fromkeys((False, uses_bfloat16(settings.precision, where))):
            network = Screener(settings.model).network.to(where)
            loop = classifier_loop(network, settings, 2 * steps, bfloat16)
            times = [
                time.perf_counter() for _ in loop.run(batches, partial(classification, network, settings=settings), "")
            ]
            rate = steps * settings.batch_size / (times[-1] - times[-1 - steps])
            name = torch.cuda.get_device_name() if device == "cuda" else "CPU"
            print(f"{profile} on {name}, {'bfloat16' if bfloat16 else 'float32'}: {rate:.1f} generated images/s")


if __name__ == "__main__":
    typer.run(main)
