"""Drawn fundus photographs with known lesions, for the demo and the tests. They are not real eyes.

The lesions here are plain ellipses, on purpose unlike those that training draws, so that finding them checks something.
"""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from retiscreen.io.tables import write_table
from retiscreen.parallel import in_order

_GRADES = (0, 0, 0, 2, 3)
_SPLITS = ("train", "val", "train", "test", "train")
_KINDS = {"haemorrhages": (0.8, 0.55, 0.6), "hard_exudates": (1.25, 1.75, 1.3)}  # gains of red, green and blue


@dataclass(frozen=True)
class Drawing:
    pixels: np.ndarray
    masks: dict[str, np.ndarray]


def draw_fundus(rng: np.random.Generator, grade: int, height: int = 320) -> Drawing:
    width = height * 5 // 4
    radius = height * rng.uniform(0.43, 0.49)
    centre = np.array([width, height]) / 2 + rng.uniform(-0.01, 0.01, 2) * height
    y, x = np.ogrid[:height, :width]

    def distance(point: np.ndarray) -> np.ndarray:
        return (np.hypot(x - point[0], y - point[1]) / radius).astype(np.float32)

    def shade(amount: np.ndarray, gain: tuple[float, float, float]) -> None:
        pixels[:] *= 1 + amount[..., None] * (np.array(gain, np.float32) - 1)

    side = rng.choice((-1, 1))
    nerve = centre + radius * np.array([0.55 * side, rng.uniform(-0.1, 0.1)])
    mottling = cv2.resize(
        rng.normal(1, 0.025, (10, 12)).astype(np.float32), (width, height), interpolation=cv2.INTER_CUBIC
    )
    colour = (rng.uniform((150, 70, 25), (205, 105, 60)) * rng.uniform(0.6, 1)).astype(np.float32)
    pixels = ((1 - 0.3 * distance(centre) ** 2) * mottling)[..., None] * colour
    shade(np.exp(-((distance(centre) / 0.17) ** 2)), (0.85, 0.75, 0.8))
    shade(((0.15 - distance(nerve)) / 0.04).clip(0, 1), (1.3, 1.9, 2.2))
    shade(_softened(_vessels(rng, (height, width), nerve, radius, side)), (0.85, 0.62, 0.7))

    masks = {kind: np.zeros((height, width), np.uint8) for kind in _KINDS}
    for kind, gain in _KINDS.items():
        for _ in range(rng.integers(grade + 1, 3 * grade) if grade >= 2 else 0):
            place = centre + radius * rng.uniform(-0.6, 0.6, 2)
            if np.hypot(*(place - nerve)) > 0.25 * radius:
                axes = radius * rng.uniform(0.05, 0.12, 2)
                cv2.ellipse(masks[kind], (tuple(place), tuple(axes), rng.uniform(0, 180)), 255, cv2.FILLED)
        shade(_softened(masks[kind]), gain)
    pixels += 1.5 * rng.standard_normal((height, width, 1), np.float32)
    pixels *= ((1 - distance(centre)) * radius + 0.5).clip(0, 1)[..., None]
    masks["optic_disc"] = (distance(nerve) < 0.13).view(np.uint8) * np.uint8(255)
    return Drawing(pixels.clip(0, 255).astype(np.uint8), masks)


def write_set(folder: Path, patients: int, height: int = 320, seed: int = 0) -> None:
    """`labels.csv` over two eyes a patient, and a lesion folder `lesions/` of the referable test eyes."""

    def write(eye: int) -> dict[str, object]:
        patient, side = divmod(eye, 2)
        name = f"synthetic{patient}_{('left', 'right')[side]}"
        grade = _GRADES[patient % 5]
        split = _SPLITS[patient // 5 % 5]
        drawing = draw_fundus(np.random.default_rng([eye, seed]), grade, height)
        files = {f"images/{name}.jpg": drawing.pixels[..., ::-1]}
        if split == "test" and grade:
            files[f"lesions/images/{name}.jpg"] = drawing.pixels[..., ::-1]
            files |= {f"lesions/{kind}/{name}.png": mask for kind, mask in drawing.masks.items()}
        for path, pixels in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            cv2.imencode(Path(path).suffix, pixels)[1].tofile(folder / path)
        return {"image": f"images/{name}.jpg", "grade": grade, "patient": patient, "split": split, "synthetic": "yes"}

    write_table(pd.DataFrame(in_order(write, range(2 * patients))), folder / "labels.csv")


def _softened(mask: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(mask.astype(np.float32) / 255, (0, 0), len(mask) / 400)


def _vessels(
    rng: np.random.Generator, shape: tuple[int, int], nerve: np.ndarray, radius: float, side: int
) -> np.ndarray:
    """Arcades that leave the optic nerve, curve round the macula and branch."""
    canvas = np.zeros(shape, np.uint8)
    waiting = [
        (nerve, up * np.pi / 2 + side * up * lean, side * up * bend, 0.022)
        for up in (-1, 1)
        for lean, bend in ((0.3, 0.11), (-0.1, 0.1), (-0.7, -0.03))
    ]
    while waiting:
        point, heading, bend, calibre = waiting.pop()
        while calibre > 0.006:
            heading += bend + rng.normal(0, 0.13)
            step = point + 0.065 * radius * np.array([np.cos(heading), np.sin(heading)])
            ends = (tuple(np.round(16 * end).astype(int).tolist()) for end in (point, step))
            cv2.line(
                canvas,
                *ends,
                min(255, int(calibre * 16000)),
                max(1, round(calibre * radius * 0.7)),
                cv2.LINE_8,
                shift=4,
            )  # type: ignore[call-overload]
            point = step
            calibre *= 0.945
            if rng.random() < 0.13:
                waiting.append((point, heading + rng.choice((-0.8, 0.8)), 0, calibre * 0.65))
    return canvas
