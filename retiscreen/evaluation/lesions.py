"""Scoring lesion evidence against a folder of outlines, at the crop's resolution."""

from collections import defaultdict

import cv2
import numpy as np
import pandas as pd

from retiscreen.data.lesion_folders import Outlined, read_outlined
from retiscreen.evaluation.figures import LesionKind, Lesions
from retiscreen.fundus.lesions import LESION_KINDS
from retiscreen.io.files import Files
from retiscreen.prediction.predictor import Predictor
from retiscreen.reporting.metrics import percentiles

_ALL = ""
_BY_KIND = ["aupr", "chance", "recall", "lesion_recall"]


def score_lesions(predictor: Predictor, files: Files, folder: str, resamples: int) -> Lesions:
    decisions = predictor.decisions
    tally = LesionTally(decisions.mask_level)
    for case in read_outlined(files, folder, predictor.size):
        reading = predictor.reader.read(case.crop)
        referred = decisions.calibration.probability(reading.logit) >= predictor.threshold and not case.crop.refusal
        tally.add(case, reading.evidence, bool(referred), reading.kinds, decisions.mask_level_of(reading.evidence))
    return tally.figures(resamples)


def average_precision(on_lesion: np.ndarray, elsewhere: np.ndarray) -> np.ndarray:
    """From counts of pixels at each evidence level (..., levels), lowest first."""
    hits = on_lesion[..., ::-1].cumsum(-1)
    marked = (on_lesion + elsewhere)[..., ::-1].cumsum(-1)
    return (on_lesion[..., ::-1] * hits / np.maximum(marked, 1)).sum(-1) / np.maximum(hits[..., -1], 1)


class LesionTally:
    """Pools pixels over images.

    The heatmap names no kinds, so it is scored on each kind against lesion-free pixels. A kind's own map is scored
    against all other retina.
    """

    def __init__(self, mask_level: int) -> None:
        self._mask_level = mask_level
        self._levels: defaultdict[str, list[np.ndarray]] = defaultdict(list)
        self._own_levels: defaultdict[str, list[np.ndarray]] = defaultdict(list)
        self._counts: defaultdict[str, list[dict[str, int]]] = defaultdict(list)

    def add(
        self, case: Outlined, evidence: np.ndarray, referred: bool, kinds: np.ndarray | None = None, level: int = 0
    ) -> None:
        """Maps are as a `Reading` has them. The mask is as it is exported: from `level`, and empty unless referred."""
        lesions = np.logical_or.reduce(list(case.kinds.values()))
        retina = case.crop.geometry.retina(len(evidence)) > 0
        clear = retina & ~lesions
        mask = (evidence >= (level or self._mask_level)) & referred
        shared = {"false": (mask & clear).sum(), "referred": referred, "on_disc": (mask & case.optic_disc).sum()}
        shared["marks"], shared["true_marks"] = _patches_touching(mask, lesions)
        for kind, truth in ({_ALL: lesions} | case.kinds).items():
            self._levels[kind].append(_histograms(evidence, truth, clear))
            total, found = _patches_touching(truth, mask)
            own = {"hit": (mask & truth).sum(), "area": truth.sum(), "lesions": total, "found": found}
            self._counts[kind].append(shared | own)
            if kinds is not None and kind in LESION_KINDS:
                self._own_levels[kind].append(_histograms(kinds[LESION_KINDS.index(kind)], truth, retina & ~truth))

    def figures(self, resamples: int) -> Lesions:
        images = len(self._counts[_ALL])
        drawn = np.random.default_rng(0).multinomial(images, np.full(images, 1 / images), resamples)
        weights = np.vstack([np.ones(images), drawn])  # the sample itself comes first
        pooled = self._figures(_ALL, weights)
        by_kind = {kind: self._figures(kind, weights) for kind in self._counts if kind != _ALL and self._occurs(kind)}
        own = pd.DataFrame({kind: table["own_aupr"] for kind, table in by_kind.items() if "own_aupr" in table})
        if not own.empty:
            pooled["mean_own_aupr"] = own.mean(axis=1)
        return Lesions.rounded(
            pooled.iloc[0].to_dict(),
            percentiles(pooled[1:]),
            images=images,
            referred=sum(count["referred"] for count in self._counts[_ALL]),
            by_kind=[
                LesionKind.rounded(table.filter([*_BY_KIND, "own_aupr"]).iloc[0].to_dict(), {}, kind=kind)
                for kind, table in by_kind.items()
            ],
        )

    def _occurs(self, kind: str) -> bool:
        return any(count["area"] for count in self._counts[kind])

    def _figures(self, kind: str, weights: np.ndarray) -> pd.DataFrame:
        on_lesion, elsewhere = _pooled(weights, self._levels[kind])
        n = weights @ pd.DataFrame(self._counts[kind]).astype(float)
        area = n["area"].clip(lower=1)
        hit = on_lesion[:, self._mask_level :].sum(1)
        false = elsewhere[:, self._mask_level :].sum(1)
        table = {
            "aupr": average_precision(on_lesion, elsewhere),
            "chance": n["area"] / (area + elsewhere.sum(1)),
            "dice": 2 * n["hit"] / (n["hit"] + n["false"] + area),
            "dice_ungated": 2 * hit / (hit + false + area),
            "recall": n["hit"] / area,
            "lesion_recall": n["found"] / n["lesions"].clip(lower=1),
            "lesion_precision": n["true_marks"] / n["marks"].clip(lower=1),
            "on_optic_disc": n["on_disc"] / (n["hit"] + n["false"]).clip(lower=1),
        }
        if kind in self._own_levels:
            table["own_aupr"] = average_precision(*_pooled(weights, self._own_levels[kind]))
        return pd.DataFrame(table)


def _histograms(evidence: np.ndarray, *regions: np.ndarray) -> np.ndarray:
    return np.stack([np.bincount(evidence[region], minlength=256) for region in regions])


def _pooled(weights: np.ndarray, histograms: list[np.ndarray]) -> np.ndarray:
    """(regions, resamples, levels)"""
    return np.einsum("rn,nkl->krl", weights, np.array(histograms, float), optimize=True)


def _patches_touching(patches: np.ndarray, other: np.ndarray) -> tuple[int, int]:
    """How many connected patches there are, and how many of them overlap `other`."""
    count, labels = cv2.connectedComponents(patches.astype(np.uint8))
    return count - 1, len(np.unique(labels[patches & other]))
