"""The commands as users run them, start-up included, each beside what it is compared with."""

import os
import subprocess
import sys
import time
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from retiscreen.io.bundle import Bundle
from retiscreen.io.files import Files
from retiscreen.io.inputs import find_inputs
from retiscreen.prediction.description import Description


def timed(*command: object, cwd: Path | None = None, **environment: str) -> tuple[float, float]:
    """Seconds, and the peak memory of its largest process in GB."""
    start = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)), cwd=cwd, env=os.environ | environment, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command[:3]} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1e6


def main(workspace: Path, photographs: Path, counts: tuple[int, int, int] = (1, 22, 220)) -> None:
    """`workspace` is up to date, and `photographs` holds full-size JPEGs, which are repeated to make up each count."""
    importing = min(timed(sys.executable, "-c", "import torch, timm")[0] for _ in range(3))
    helping = min(timed("retiscreen", "--help")[0] for _ in range(3))
    print(f"import torch, timm: {importing:.2f} s. --help: {helping:.2f} s, {helping / importing:.2f} of that")
    print(f"dvc repro with nothing to do: {min(timed('dvc', 'repro', cwd=workspace)[0] for _ in range(3)):.1f} s")

    backbone = Bundle.load(model := workspace / "model", Description).description.architecture.backbone
    sources = [Path(item.location).resolve() for item in find_inputs(Files(), [photographs])]
    with TemporaryDirectory() as scratch:  # so that the first count does not pay for a cold disk
        timed("retiscreen", "predict", sources[0], "--model", model, "--out", scratch)
    for count in counts:
        with TemporaryDirectory() as scratch:
            (folder := Path(scratch, "in")).mkdir()
            for number, source in zip(
                range(count), cycle(path for path in sources if path.suffix in (".jpg", ".jpeg"))
            ):
                (folder / f"{number}.jpg").symlink_to(source)
            own, memory = timed("retiscreen", "predict", folder, "--model", model, "--out", Path(scratch, "ours"))
            script = Path(__file__).with_name("predict_peer.py")
            peer, _ = timed(sys.executable, script, backbone, folder, Path(scratch, "peer"), PYTHONPATH=".tools/peers")
            cropping = timed("retiscreen", "crop", folder, "--out", Path(scratch, "crops"))
        print(
            f"{count} images: predict {own:.1f} s ({own / importing:.2f} imports) in {memory:.2f} GB; "
            f"peer {peer:.1f} s, {peer / own:.2f}x; crop {cropping[0]:.1f} s in {cropping[1]:.2f} GB",
            flush=True,
        )


if __name__ == "__main__":
    typer.run(main)
