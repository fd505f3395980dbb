"""Intake of many small generated images through `dvc repro preprocess`: first run, no-op, and 1% more."""

import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import psutil
import typer

from components.workspace.folder import Workspace
from retiscreen.fundus.synthetic import draw_fundus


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


def repro(workspace: Workspace) -> str:
    """Wall time, and the peak memory of all its processes together."""
    start = time.perf_counter()
    peak = 0
    process = psutil.Popen(["dvc", "repro", "--quiet", "preprocess"], cwd=workspace.root, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        try:
            peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.2)
    if process.returncode:
        raise SystemExit("dvc repro failed")
    return f"{time.perf_counter() - start:.1f} s, {peak / 1e9:.2f} GB"


def main(images: int = 88_702, size: int = 128) -> None:
    for count in (images // 10, images):
        with TemporaryDirectory() as scratch:
            photos = Path(scratch, "photos")
            photos.mkdir()
            add_images(photos, range(count))
            settings = {"download.labels": [str(photos / "labels.csv")], "preprocess.size": size}
            workspace = Workspace.create(Path(scratch, "workspace"), "cpu", settings)
            first = repro(workspace)
            again = repro(workspace)
            add_images(photos, range(count, count + count // 100))
            print(f"{count:,} images: first {first}; no-op {again}; 1% more {repro(workspace)}", flush=True)


if __name__ == "__main__":
    typer.run(main)
