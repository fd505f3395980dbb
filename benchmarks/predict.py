"""Photographs a second for `retiscreen predict`, on the GPU and without it.

It makes its own model, of the profile's architecture and barely trained: python -m benchmarks.predict PHOTOGRAPHS
"""

import sys
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import typer

from benchmarks.commands import timed
from components.workspace.folder import Workspace
from components.workspace.stage import run_stage
from retiscreen.fundus.synthetic import write_set

_FEW = 8  # photographs, whose time stands for starting up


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
        inbox.mkdir()
        for number, source in enumerate(islice(cycle(photographs), count)):
            # Its number after the picture's end makes each a file of its own.
            (inbox / f"{number}.jpg").write_bytes(source.read_bytes() + str(number).encode())
        command = [sys.executable, "-m", "retiscreen_cli", "predict", inbox, "--model", model]
        return timed(*command, "--out", Path(scratch, "out"), **environment)[0]


def main(photographs: Path, profile: str = "default", size: int = 512, count: int = 1000) -> None:
    """`photographs` holds full-size JPEGs, which are repeated to make up `count`. The CPU gets a tenth as many."""
    sources = sorted(path for path in photographs.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg"))
    if not sources:
        raise SystemExit(f"{photographs} holds no JPEG")
    runs = {"the CPU": (max(1, count // 10), {"CUDA_VISIBLE_DEVICES": ""})}
    if torch.cuda.is_available():
        runs[torch.cuda.get_device_name()] = (count, {})
    with TemporaryDirectory() as scratch:
        model = barely_trained(Path(scratch), profile, size)
        torch.cuda.empty_cache()
        for name, (more, environment) in runs.items():
            start_up, whole = (seconds_for(n, sources, model, **environment) for n in (_FEW, _FEW + more))
            rate = more / (whole - start_up)
            print(f"{profile}, {size} px, predict on {name}: {start_up:.1f} s for {_FEW}, then {rate:.1f} a second")


if __name__ == "__main__":
    typer.run(main)
