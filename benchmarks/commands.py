"""The commands as users run them, start-up included, each beside what it is compared with."""

import os
import subprocess
import sys
import time
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import typer

from retiscreen.io.bundle import Bundle
from retiscreen.parallel import cores
from retiscreen.prediction.description import Description

_RETISCREEN = (sys.executable, "-m", "retiscreen_cli")


def timed(*command: object, **environment: str) -> tuple[float, float]:
    """Seconds, and the peak memory of its largest process in GB."""
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), env=os.environ | environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command[:3]} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1e6


def write_different(originals: list[Path], folder: Path, count: int) -> None:
    """Copies that are mirrored, trimmed and brightened, so that no two share a file, a size or a crop."""
    rng = np.random.default_rng(0)
    folder.mkdir()
    for number, original in zip(range(count), cycle(originals)):
        pixels = cv2.imread(str(original))
        assert pixels is not None
        left, right = rng.integers(1, 40, 2)
        changed = cv2.flip(pixels[:, left:-right], int(rng.integers(-1, 2)))
        changed = cv2.convertScaleAbs(changed, alpha=rng.uniform(0.9, 1.15))
        cv2.imwrite(str(folder / f"{number}.jpg"), changed, (cv2.IMWRITE_JPEG_QUALITY, 95))


def compare(model: Path, folder: Path, out: Path) -> str:
    backbone = Bundle.load(model, Description).description.architecture.backbone
    own, memory = timed(*_RETISCREEN, "predict", folder, "--model", model, "--out", out / "ours")
    script = Path(__file__).with_name("predict_peer.py")
    peer, _ = timed(sys.executable, script, backbone, folder, out / "peer", PYTHONPATH=".tools/peers")
    return f"predict {own:.1f} s in {memory:.2f} GB; peer {peer:.1f} s; {peer / own:.2f}x"


def main(workspace: Path, photographs: Path, counts: tuple[int, int, int] = (1, 20, 200)) -> None:
    """`photographs` holds full-size JPEGs, from which each count is made. Under `taskset`, it uses those cores."""
    importing = min(timed(sys.executable, "-c", "import torch, timm")[0] for _ in range(2))
    helping = min(timed(*_RETISCREEN, "--help")[0] for _ in range(3))
    print(f"import torch, timm: {importing:.2f} s. --help: {helping:.2f} s, {helping / importing:.2f} of that")
    originals = sorted(photographs.rglob("*.jp*g"))
    # The first round is not shown, so that no count pays for a cold disk.
    for turn, count in enumerate((1, *counts)):
        with TemporaryDirectory() as scratch:
            write_different(originals, Path(scratch, "in"), count)
            result = compare(workspace / "model", Path(scratch, "in"), Path(scratch))
        if turn:
            print(f"{count} photographs, {cores()} cores: {result}", flush=True)


if __name__ == "__main__":
    typer.run(main)
