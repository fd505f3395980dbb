"""Drawn volumes, with their masks and reports: layers, speckle, cysts and subretinal fluid. They are not real eyes."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy.ndimage import gaussian_filter

from retiscreen.oct.details import SPACINGS
from retiscreen.oct.settings import Grid

SHAPE, SPACING_UM = (6, 160, 256), (400, 8, 20)
# The lower edge of each layer as a share of the thickness, and its brightness. The dark ones could pass for fluid.
_EDGES, _BRIGHTNESS = (0.1, 0.3, 0.42, 0.52, 0.8, 0.86, 0.9, 1), (170, 115, 65, 110, 55, 170, 100, 190)
_VITREOUS, _FLUID, _CHOROID = 22, 34, 95
_SPLITS = ("train", "train", "val", "test", "train", "train", "train", "test")  # of each five volumes in turn
_FINDINGS = ("cyst", "subretinal fluid")


def draw_volume(rng: np.random.Generator, cysts: bool, subretinal: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pixels, each voxel's finding counted from 1, and its depth within the retina from 0 to 1."""
    z, y, x = (
        um * (at - (size - 1) / 2)
        for at, size, um in zip(np.indices(SHAPE, sparse=True), SHAPE, SPACING_UM, strict=True)
    )

    def hill(wide: float) -> np.ndarray:
        across, between = rng.uniform(-1500, 1500), rng.uniform(-300, 300)
        return (1 - ((x - across) / wide) ** 2 - ((z - between) / 1500) ** 2).clip(0)

    bottom = rng.uniform(180, 300) + rng.uniform(-0.04, 0.04) * x - rng.uniform(0, 1.5e-5) * x**2
    swelling, lift = (
        cysts * hill(rng.uniform(600, 1000)),
        subretinal * rng.uniform(70, 130) * hill(rng.uniform(400, 800)),
    )
    tissue = rng.uniform(290, 330) - 90 * np.exp(-(x**2 + z**2) / 450**2) + 150 * swelling
    top = bottom - tissue - lift
    epithelium = bottom - (1 - _EDGES[-2]) * tissue
    within = (y - top - lift * (y > epithelium - lift)) / tissue
    pixels = np.array([_VITREOUS, *_BRIGHTNESS, 0.0])[np.searchsorted([0, *_EDGES], within)]
    pixels = np.where(y > bottom, _VITREOUS + _CHOROID * np.exp(-np.abs(y - bottom) / 130), pixels)

    lumps = gaussian_filter(rng.standard_normal(SHAPE), (0.6, 4, 3))
    reach = 1 - ((within - rng.uniform(0.35, 0.55)) / 0.27) ** 2
    truth = ((lumps / lumps.std() + 2.5 * swelling * reach > 1.3) & (swelling > 0.2) & (reach > 0)).astype(np.uint8)
    truth[(y > epithelium - lift) & (y <= epithelium)] = 2
    pixels = gaussian_filter(np.where(truth > 0, _FLUID, pixels), (0, 0.7, 0.5))
    shadows = 1 - 0.5 * (gaussian_filter(rng.random((SHAPE[0], 1, SHAPE[2])), (0, 0, 1.5)) > 0.72) * (within > 0.2)
    pixels *= shadows * rng.uniform(0.8, 1.1) * rng.gamma(25, 1 / 25, SHAPE)
    return pixels.clip(0, 255).astype(np.uint8), truth, (y - top) / (bottom - top)


def write_set(folder: Path, volumes: int) -> None:
    """`volumes/`, `masks/`, `volumes.csv`, and last `reports.csv`, which speaks of whole volumes as the paper's do."""
    z, _, x = (
        um * (at - (size - 1) / 2)
        for at, size, um in zip(np.indices(SHAPE, sparse=True), SHAPE, SPACING_UM, strict=True)
    )
    near = np.broadcast_to(np.hypot(x, z) <= 1000 * Grid().near_mm, SHAPE)
    table, reports = [], []
    for number in range(volumes):
        name = f"synthetic{number:02}"
        pixels, truth, depth = draw_volume(
            np.random.default_rng(number), number % 5 in (0, 1, 2), number % 5 in (1, 2, 3)
        )
        for kind, pages in (("volumes", pixels), ("masks", truth)):
            (folder / kind).mkdir(parents=True, exist_ok=True)
            first, *rest = map(Image.fromarray, pages)
            first.save(folder / kind / f"{name}.tif", save_all=True, append_images=rest)
        table.append((name, _SPLITS[number // 5 % len(_SPLITS)], *SPACING_UM, "yes"))
        for finding, word in enumerate(_FINDINGS, 1):
            for zone, place in ((near, "near the fovea"), (~near, "far from the fovea")):
                layers = np.unique((4 * depth[(truth == finding) & zone]).astype(int)) + 1
                reports += [(name, word, ", ".join([*(f"layer {layer}" for layer in layers), place]))] * bool(
                    len(layers)
                )
        reports += [(name, "healthy", "")] * (not truth.any())
    pd.DataFrame(table, columns=["volume", "split", *SPACINGS, "synthetic"]).to_csv(folder / "volumes.csv", index=False)
    pd.DataFrame(reports, columns=["volume", "finding", "where"]).to_csv(folder / "reports.csv", index=False)
