"""Cropping on one core, file to saved 512 px crop, beside retinalysis-fundusprep: time, and agreement on the disc."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import pandas as pd
import typer

from retiscreen.fundus.crop import crop_file
from retiscreen.io.files import Files
from retiscreen.io.inputs import find_inputs


def main(folder: Path, repeats: int = 1) -> None:
    cv2.setNumThreads(1)
    paths = [item.location for item in find_inputs(Files(), [folder])] * repeats
    with TemporaryDirectory() as out:
        command = [sys.executable, str(Path(__file__).with_name("fundusprep_peer.py")), out]
        one_core = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": ".tools/peers"}
        answer = subprocess.check_output(command, input=json.dumps(paths), text=True, env=one_core)
        rows = []
        for path, (peer_seconds, x, y, radius) in zip(paths, json.loads(answer), strict=True):
            start = time.perf_counter()
            crop = crop_file(Path(path).read_bytes(), 512)[0]
            Path(out, "ours.jpg").write_bytes(crop.jpeg)
            seconds, ours = time.perf_counter() - start, crop.geometry
            # The peer counts from pixel centres, and has circles only.
            gap = max(np.hypot(ours.centre_x - x - 0.5, ours.centre_y - y - 0.5), abs(ours.radius_x - radius)) / radius
            kind = "round, tightly framed" if ours.width == ours.height else "round, whole frame"
            if ours.radius_x != ours.radius_y:
                kind = "stretched"
            if abs(np.hypot(ours.width, ours.height) / 2 - radius) < 0.02 * radius:
                kind = "peer found no rim"
            rows.append((path, kind, peer_seconds, seconds, gap, gap < 0.02, bool(crop.refusal)))
    table = pd.DataFrame(rows, columns=["image", "kind", "peer", "ours", "gap", "within_2%", "set_aside"])
    peer, own = 1000 * table.groupby("image")[["peer", "ours"]].median().mean()
    print(f"{table['image'].nunique()} images: peer {peer:.1f} ms, ours {own:.1f} ms, {peer / own:.2f}x")
    print(f"Set aside: {table['set_aside'].sum()}. Centre and radius within 2%: {table['within_2%'].mean():.1%}")
    print(table.groupby("kind")["within_2%"].agg(["size", "mean"]))
    print(table.drop_duplicates("image").nlargest(20, "gap")[["image", "kind", "gap"]].to_string(index=False))


if __name__ == "__main__":
    typer.run(main)
