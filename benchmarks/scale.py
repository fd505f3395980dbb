"""`retiscreen run` on many small generated images: the first run, one with nothing new, and one after 1% more.

Training and scoring are made small, which leaves in view what grows with the size of the workspace.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import psutil
import typer

from components.workspace.folder import Workspace
from components.workspace.pipelines import FUNDUS
from retiscreen.fundus.synthetic import draw_fundus

_STAGES = [stage.name for stage in FUNDUS.stages]
_SETTINGS = {
    "split.val": 0.005,
    "split.test": 0.005,
    "preprocess.size": 64,
    "train.model.backbone": "tf_mobilenetv3_small_minimal_100",
    "train.model.weights": "scratch",
    "train.epochs": 0.001,
    "train.outliner_steps": 2,
    "promote.min_auroc": 0,
    "promote.min_sensitivity": 0,
    "promote.min_specificity": 0,
    "promote.tolerance": 1,
    "promote.allow_collapsed": True,
}


def add_images(folder: Path, numbers: range) -> None:
    """Each is one of a few drawings under a shading of its own, so that no two are copies."""
    rng = np.random.default_rng(numbers.start)
    drawings = [draw_fundus(rng, 0, 96).pixels[..., ::-1] for _ in range(64)]
    with (folder / "labels.csv").open("a") as table:
        table.write("" if numbers.start else "image,grade\n")
        for number in numbers:
            name = f"{number // 2}_{('left', 'right')[number % 2]}"
            drawing = drawings[number % 64]
            shading = cv2.resize(rng.uniform(0.7, 1, (24, 32)), drawing.shape[1::-1])
            pixels = (drawing * shading[..., None]).astype(np.uint8)
            cv2.imwrite(str(folder / f"{name}.jpeg"), pixels)
            table.write(f"{name},{number % 5}\n")


def run(workspace: Workspace) -> str:
    """The CPU seconds of each stage, without those of Prefect's server, and the peak memory of the largest process."""
    command = [sys.executable, "-m", "retiscreen_cli", "run", "--workspace", workspace.root]
    process = psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    starts = {"start": 0.0}
    for line in process.stdout:
        stage, _, news = line.partition(": ")
        if stage in _STAGES and news.startswith(("running", "up to date")):
            starts[stage] = sum(process.cpu_times()[:4])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"the run failed: {line}")
    seconds = np.diff([*starts.values(), usage.ru_utime + usage.ru_stime])
    by_stage = ", ".join(f"{stage} {spent:.1f}" for stage, spent in zip(starts, seconds, strict=True))
    return f"{seconds.sum():.0f} s in {usage.ru_maxrss / 1e6:.2f} GB ({by_stage})"


def main(images: int = 88_702) -> None:
    with TemporaryDirectory() as scratch:
        photos = Path(scratch, "photos")
        photos.mkdir()
        add_images(photos, range(images))
        settings = _SETTINGS | {"download.labels": [str(photos / "labels.csv")]}
        workspace = Workspace.create(Path(scratch, "workspace"), "cpu", settings)
        print(f"{images:,} images, first run:", run(workspace), flush=True)
        print("Nothing new:", run(workspace), flush=True)
        add_images(photos, range(images, images + images // 100))
        print("1% more:", run(workspace), flush=True)


if __name__ == "__main__":
    typer.run(main)
