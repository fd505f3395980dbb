"""The script that `predict` is timed against: retinalysis-fundusprep, a timm classifier and pytorch-grad-cam.

It writes the same four kinds of file. Its weights are random, which costs the same time.
"""

import csv
import sys
from pathlib import Path

import cv2
import numpy as np
import timm
import torch
from PIL import Image
from pytorch_grad_cam import GradCAM
from rtnls_fundusprep.preprocessor import FundusPreprocessor


def main(backbone: str, folder: Path, out: Path) -> None:
    model = (
        timm.create_model(backbone, num_classes=1).eval().to(device := "cuda" if torch.cuda.is_available() else "cpu")
    )
    explain = GradCAM(model, [model.get_submodule(model.feature_info[-1]["module"])])  # type: ignore[index, arg-type]
    preprocess, rows = FundusPreprocessor(square_size=512), []
    out.mkdir()
    for path in sorted(folder.iterdir()):
        item = preprocess(photograph := np.array(Image.open(path).convert("RGB")))
        crop = torch.from_numpy(item["image"]).to(device).permute(2, 0, 1)[None] / 255
        cam = cv2.convertScaleAbs(explain(crop, [lambda logits: logits[0]])[0], alpha=255)
        bounds, (height, width) = item["metadata"]["bounds"], photograph.shape[:2]
        (x, y), radius = bounds["center"], bounds["radius"]
        back = np.array([[radius / 256, 0, x - radius], [0, radius / 256, y - radius]])
        mask = cv2.threshold(cv2.warpAffine(cam, back, (width, height)), 127, 255, cv2.THRESH_BINARY)[1]
        heatmap = cv2.warpAffine(cam, back * 256 / radius, (round(width * 256 / radius), round(height * 256 / radius)))
        overlay = cv2.resize(photograph, heatmap.shape[::-1])[..., ::-1].copy()
        cv2.drawContours(
            overlay,
            cv2.findContours((heatmap > 127).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0],
            -1,
            (230, 255, 0),
        )
        for name, pixels in (("mask.png", mask), ("heatmap.png", heatmap), ("overlay.jpg", overlay)):
            cv2.imwrite(str(out / f"{path.stem}_{name}"), pixels)
        rows.append((path, explain.outputs.sigmoid().item(), cv2.countNonZero(mask) / mask.size))
    with (out / "predictions.csv").open("w") as file:
        csv.writer(file).writerows(rows)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
