"""The time that `retiscreen predict` takes on the GPU and without it, start-up included.

It makes its own model, of the profile's architecture and barely trained: python -m benchmarks.predict PHOTOGRAPHS
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import typer

from benchmarks.commands import timed, write_different
from components.workspace.folder import Workspace
from components.workspace.stage import run_stage
from retiscreen.fundus.synthetic import write_set


def barely_trained(folder: Path, profile: str, size: int) -> Path:
    write_set(folder / "photographs", patients=25, height=540)
    changes = {
        "download.labels": ["photographs/labels.csv"],
        "preprocess.size": size,
        "train.model.weights": "scratch",
        "train.epochs": 1,
        "train.batch_size": 4,
        "train.outliner_steps": 30,
    }
    workspace = Workspace.create(folder, profile, changes)
    for stage in ("download", "split", "preprocess", "train", "calibrate"):
        run_stage(workspace, stage)
    return folder / "model"


def seconds_for(count: int, photographs: list[Path], model: Path, **environment: str) -> float:
    with TemporaryDirectory() as scratch:
        inbox = Path(scratch, "in")
        write_different(photographs, inbox, count)
        command = [sys.executable, "-m", "retiscreen_cli", "predict", inbox, "--model", model]
        return timed(*command, "--out", Path(scratch, "out"), **environment)[0]


def main(photographs: Path, profile: str = "default", size: int = 512, count: int = 400) -> None:
    """`photographs` holds full-size JPEGs, from which `count` are made. The CPU gets a tenth as many."""
    sources = sorted(photographs.rglob("*.jp*g"))
    if not sources:
        raise SystemExit(f"{photographs} holds no JPEG")
    runs = {"the CPU": (max(1, count // 10), {"CUDA_VISIBLE_DEVICES": ""})}
    if torch.cuda.is_available():
        runs[torch.cuda.get_device_name()] = (count, {})
    with TemporaryDirectory() as scratch:
        model = barely_trained(Path(scratch), profile, size)
        torch.cuda.empty_cache()
        for name, (many, environment) in runs.items():
            for number in (1, many):
                seconds = seconds_for(number, sources, model, **environment)
                print(f"{profile}, {size} px, predict on {name}, {number} photographs: {seconds:.1f} s", flush=True)


if __name__ == "__main__":
    typer.run(main)
