"""Scoring lesion evidence against a folder of outlines, at the crop's resolution."""

from collections import defaultdict

import cv2
import numpy as np
import pandas as pd

from retiscreen.data.lesion_folders import Outlined
from retiscreen.reporting.phrases import Figures

_ALL = ""


def average_precision(on_lesion: np.ndarray, elsewhere: np.ndarray) -> np.ndarray:
    """From counts of pixels at each evidence level (..., levels), lowest first."""
    hits, marked = on_lesion[..., ::-1].cumsum(-1), (on_lesion + elsewhere)[..., ::-1].cumsum(-1)
    return (on_lesion[..., ::-1] * hits / np.maximum(marked, 1)).sum(-1) / np.maximum(hits[..., -1], 1)


class LesionTally:
    """Pools pixels over images. A kind is scored against lesion-free pixels, since the map does not name kinds."""

    def __init__(self, mask_level: int) -> None:
        self._mask_level = mask_level
        self._levels: defaultdict[str, list[np.ndarray]] = defaultdict(list)
        self._counts: defaultdict[str, list[dict[str, int]]] = defaultdict(list)

    def add(self, case: Outlined, evidence: np.ndarray, referred: bool) -> None:
        """`evidence` is (S, S) uint8. An eye that is not referred has an empty mask, as it does when exported."""
        lesions = np.logical_or.reduce(list(case.kinds.values()))
        clear = (case.crop.geometry.retina(len(evidence)) > 0) & ~lesions
        mask = (evidence >= self._mask_level) & referred
        shared = {"false": (mask & clear).sum(), "referred": referred, "on_disc": (mask & case.optic_disc).sum()}
        shared["marks"], shared["true_marks"] = _patches_touching(mask, lesions)
        for kind, truth in ({_ALL: lesions} | case.kinds).items():
            self._levels[kind].append(
                np.stack([np.bincount(evidence[where], minlength=256) for where in (truth, clear)])
            )
            total, found = _patches_touching(truth, mask)
            self._counts[kind].append(
                shared | {"hit": (mask & truth).sum(), "area": truth.sum(), "lesions": total, "found": found}
            )

    def figures(self, resamples: int) -> Figures:
        images = len(self._counts[_ALL])
        weights = np.random.default_rng(0).multinomial(images, np.full(images, 1 / images), resamples)
        pooled = self._figures(_ALL, np.ones((1, images))).iloc[0]
        spread = self._figures(_ALL, weights).quantile([0.025, 0.975])
        counts = pd.DataFrame(self._counts[_ALL]).sum()
        kinds = [kind for kind in self._counts if kind != _ALL and any(count["area"] for count in self._counts[kind])]
        by_kind = [
            {
                "kind": kind,
                **self._figures(kind, np.ones((1, images))).iloc[0][["aupr", "chance", "recall", "lesion_recall"]],
            }
            for kind in kinds
        ]
        return {
            "images": images,
            "referred": int(counts["referred"]),
            **pooled.to_dict(),
            "intervals": spread.to_dict("list"),
            "by_kind": by_kind,
        }

    def _figures(self, kind: str, weights: np.ndarray) -> pd.DataFrame:
        on_lesion, elsewhere = np.einsum("rn,nkl->krl", weights, np.array(self._levels[kind], float), optimize=True)
        n = weights @ pd.DataFrame(self._counts[kind]).astype(float)
        area, level = n["area"].clip(lower=1), self._mask_level
        hit, false = on_lesion[:, level:].sum(1), elsewhere[:, level:].sum(1)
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
        return pd.DataFrame(table).round(6)


def _patches_touching(patches: np.ndarray, other: np.ndarray) -> tuple[int, int]:
    """How many connected patches there are, and how many of them overlap `other`."""
    count, labels = cv2.connectedComponents(patches.astype(np.uint8))
    return count - 1, len(np.unique(labels[patches & other]))
