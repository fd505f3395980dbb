"""The surfaces of real B-scans: sheets to look at, and what becomes of them when the scans are spoiled."""

from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import typer

from benchmarks.oct_artefacts import ARTEFACTS, beside
from benchmarks.oct_data import SETTINGS, Eye, read_eyes
from retiscreen.oct.pictures import sheet
from retiscreen.oct.scan import BScan, to_bscans
from retiscreen.oct.volumes import Stack
from retiscreen_cli.say import table

_OFF_UM, _OFF_SHARE = 40, 0.05
_TILE, _ON_A_SHEET = (400, 200), 21
_OUTCOMES = ("as before", "top moved", "bottom moved", "not measured")


def main(data: Path, out: Path) -> None:
    eyes = read_eyes(data)
    out.mkdir(parents=True, exist_ok=True)
    tiles = [_tile(eye, at) for eye in eyes for at in range(len(eye.bscans))]
    for start in range(0, len(tiles), _ON_A_SHEET):
        cv2.imwrite(str(out / f"{start // _ON_A_SHEET:02}.png"), sheet(tiles[start : start + _ON_A_SHEET]))

    photographs = sorted((data / "graded/eyepacs").iterdir())
    rng = np.random.default_rng(0)
    outcomes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for eye in (eye for eye in eyes if not eye.in_design):
        for pixels, before in zip(eye.volume.stack.pixels, eye.bscans, strict=True):
            if before.gradable:
                photograph = np.asarray(cv2.imread(str(photographs[rng.integers(len(photographs))]), 0))
                for name, spoiled in _spoiled(pixels, before, eye, photograph, rng).items():
                    (after,) = to_bscans(replace(eye.volume, stack=Stack(spoiled[None], np.ones(1))), SETTINGS.grid)
                    outcomes[name][_outcome(before, after)] += 1
    table([{"With": name} | {key: str(counts[key]) for key in _OUTCOMES} for name, counts in outcomes.items()])


def _spoiled(
    pixels: np.ndarray, bscan: BScan, eye: Eye, photograph: np.ndarray, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    depth_um = eye.volume.spacing[1]
    top = cv2.resize(bscan.surfaces[:1], (pixels.shape[1], 1))[0] * SETTINGS.grid.depth_um / depth_um
    white = cv2.morphologyEx((pixels > 244).view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5)))
    padding = cv2.dilate(white, np.ones((3, 3))) > 0
    spoiled = {name: np.where(padding, pixels, spoil(pixels, top, depth_um, rng)) for name, spoil in ARTEFACTS.items()}
    middle = cv2.getRectSubPix(photograph, (len(photograph) // 2,) * 2, (photograph.shape[1] / 2, len(photograph) / 2))
    return spoiled | {
        "upside down": pixels[::-1],
        "black on white": 255 - pixels,
        "a localiser joined on": beside(pixels, middle),
        "a photograph in its place": cv2.resize(photograph, pixels.shape[::-1]),
    }


def _outcome(before: BScan, after: BScan) -> str:
    if not after.gradable:
        return "not measured"
    if after.surfaces.shape != before.surfaces.shape:
        return "top moved"
    far = np.abs(after.surfaces - before.surfaces) * SETTINGS.grid.depth_um > _OFF_UM
    top, bottom = (far & (before.thickness > 0) & (after.thickness > 0)).mean(1) > _OFF_SHARE
    return "top moved" if top else "bottom moved" if bottom else "as before"


def _tile(eye: Eye, at: int) -> np.ndarray:
    bscan = eye.bscans[at]
    height, width = bscan.image.shape
    picture = np.dstack([cv2.resize(eye.volume.stack.pixels[at], (width, height), interpolation=cv2.INTER_AREA)] * 3)
    columns = np.flatnonzero(bscan.thickness > 0)
    for rows, colour in zip(bscan.surfaces.astype(int), ((0, 0, 255), (0, 255, 0)), strict=True):
        picture[rows[columns].clip(0, height - 1), columns] = colour
    shown = picture[max(0, bscan.rows.start - 25) : bscan.rows.stop + 35] if bscan.gradable else picture
    label = f"{eye.name} {eye.volume.stack.numbers[at]} {bscan.fault}"
    return cv2.putText(cv2.resize(shown, _TILE), label, (4, _TILE[1] - 6), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 220, 255))


if __name__ == "__main__":
    typer.run(main)
