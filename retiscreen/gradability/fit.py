"""Fitting the gate to a model's own photographs."""

from typing import Any, NamedTuple

import numpy as np
import torch

from retiscreen.data.crop_set import CropSet
from retiscreen.gradability.cues import measure
from retiscreen.gradability.quality import POOR_FROM, Examples, fit_quality
from retiscreen.gradability.record import Gate
from retiscreen.gradability.spoil import spoiled, varied
from retiscreen.gradability.typical import fit_typical
from retiscreen.gradability.verdicts import DEFECTS, Verdict
from retiscreen.prediction.reader import Reader, map_single_threaded
from retiscreen.progress import track

FEWEST_PHOTOGRAPHS = 40
_MOST_PHOTOGRAPHS = 500
_MOST_READ = 200  # the network takes longer than all the rest


class _Measured(NamedTuple):
    own: np.ndarray
    copies: list[np.ndarray]
    verdicts: list[Verdict]
    appearances: list[np.ndarray]


def fit_gate(reader: Reader, crops: CropSet) -> Gate | None:
    """From a sample of the usable rows, and those that a table marks as ungradable. None if there are too few."""
    is_marked = ~crops.rows["gradable"].fillna(True).astype(bool)
    own = _sample(crops.where(~is_marked).usable())
    if len(own) < FEWEST_PHOTOGRAPHS:
        return None
    marked = _sample(crops.where(is_marked & (crops.rows["shard"] != "")))

    def measure_copies(numbered: tuple[int, Any]) -> _Measured:
        number, row = numbered
        rng = np.random.default_rng(number)
        pixels = own.crop(row).pixels()
        defects = [DEFECTS[(number + step) % len(DEFECTS)] for step in (0, 2)]
        copies = [varied(pixels, rng), *(spoiled(pixels, defect, rng) for defect in defects)]
        read = [copies[0] if number % 2 else pixels, copies[1]] if number < _MOST_READ else []
        appearances = [reader.read_pixels(copy).appearance for copy in read]
        return _Measured(_cues(pixels), list(map(_cues, copies)), [Verdict.CLEAR, *defects], appearances)

    work = map_single_threaded(measure_copies, enumerate(own.rows.itertuples()))
    cues, copies, verdicts, appearances = zip(*track(work, len(own), "Fitting the gate"), strict=True)
    examples = Examples(np.array(cues), np.array(copies), np.array(verdicts))
    of_marked = list(map_single_threaded(lambda row: _cues(marked.crop(row).pixels()), marked.rows.itertuples()))
    quality = fit_quality(examples, np.reshape(of_marked, (len(marked), examples.own.shape[1])))
    typical, foreign_from = fit_typical(np.array(appearances[:_MOST_READ]))
    limits = {"poor_from": POOR_FROM, "foreign_from": foreign_from}
    return Gate.of(quality, typical, photographs=len(own), marked_ungradable=len(marked), **limits)


def _sample(crops: CropSet) -> CropSet:
    """By the hash of each file, so that a few more photographs change it little."""
    return CropSet(crops.folder, crops.rows.sort_values(["source_hash", "crop_hash"]).head(_MOST_PHOTOGRAPHS))


@torch.inference_mode()
def _cues(pixels: np.ndarray) -> np.ndarray:
    return measure(torch.from_numpy(pixels).permute(2, 0, 1)[None]).features[0].numpy()
