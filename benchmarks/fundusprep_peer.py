"""The peer's side of the crop benchmark. It needs `make peers`."""

import json
import sys
import time
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from rtnls_fundusprep.preprocessor import FundusPreprocessor


def main(out: Path, paths: list[str]) -> None:
    cv2.setNumThreads(1)
    preprocess, rows = FundusPreprocessor(square_size=512), []
    for path in paths:
        start = time.perf_counter()
        item = preprocess(np.array(Image.open(path).convert("RGB")))
        Image.fromarray(item["image"]).save(out / "peer.jpg", quality=95)
        bounds = item["metadata"]["bounds"]
        rows.append([time.perf_counter() - start, *map(float, bounds["center"]), float(bounds["radius"])])
    json.dump(rows, sys.stdout)


if __name__ == "__main__":
    main(Path(sys.argv[1]), json.load(sys.stdin))
