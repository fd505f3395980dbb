"""Finding photographs that are copies of each other, and keeping each once."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from retiscreen.data.grades import LABELS
from retiscreen.errors import some_of
from retiscreen.fundus.crop import Crop
from retiscreen.fundus.likeness import HASH_BITS, INVERTED_BY_FLIP, MAX_HASH_DISTANCE, is_same_photograph
from retiscreen.io.splits import SPLITS
from retiscreen.progress import log

_SORTS = 120
_NEIGHBOURS = 4
_FLIPS = [(), (0,), (1,), (0, 1)]
"""The axes along which a copy may be mirrored."""
_INVERTED = np.array([INVERTED_BY_FLIP[list(axes)].sum(0) % 2 for axes in _FLIPS], np.uint8)
_HELD_OUT_RANK = {split: rank for rank, split in enumerate(reversed(SPLITS))}


def exclude_copies(crops: pd.DataFrame, crop_of: Callable[[Any], Crop]) -> pd.DataFrame:
    """Keep one of each set of copies, in the most held-out split, or none if their grades differ.

    A correction of one copy holds for them all.
    """
    crops = crops.copy()
    usable = crops[crops["status"] == "ok"]
    held_out_first = usable.sort_values("split", key=lambda split: split.map(_HELD_OUT_RANK), kind="stable")
    reasons: dict[Any, str] = {}
    disputed: list[str] = []
    for copies in find_copies(held_out_first, crop_of):
        kept, *others = copies
        first, *rest = [row for row in copies if row.corrected] or copies
        other = next((row for row in rest if _contradict(row, first)), None)
        if other is None:
            if _contradict(first, kept):
                for column in (*LABELS, "corrected"):
                    crops.loc[kept.Index, column] = getattr(first, column)
            reasons |= {row.Index: f"a copy of {kept.image} in {kept.split}" for row in others}
        else:
            reason = f"copies with different grades: {_describe(first)}, and {_describe(other)}"
            reasons |= {row.Index: reason for row in copies}
            disputed.append(f"{first.image} and {other.image}")
    crops.loc[list(reasons), "status"] = "excluded"
    crops.loc[list(reasons), "reason"] = list(reasons.values())
    if reasons:
        log.warning("Copies of other images, left out: %s", some_of(crops.loc[list(reasons), "image"]))
    if disputed:
        log.warning("Copies with different grades, of which none is kept: %s", some_of(disputed))
    return crops


def find_copies(crops: pd.DataFrame, crop_of: Callable[[Any], Crop]) -> list[list[Any]]:
    """The sets of rows that show one photograph, mirrored or not, each in the table's order.

    One patient's images share a split and may be much alike, so among them only identical crops count.
    """
    from scipy.cluster.hierarchy import DisjointSet

    rows: list[Any] = list(crops.itertuples())
    sets = DisjointSet(range(len(rows)))
    first_with: dict[str, int] = {}
    for position, row in enumerate(rows):
        sets.merge(first_with.setdefault(row.crop_hash, position), position)
    for one, other, axes in near_pairs(crops["perceptual_hash"]):
        if rows[one].patient == rows[other].patient or sets.connected(one, other):
            continue
        if is_copy(crop_of(rows[one]), crop_of(rows[other]), axes):
            sets.merge(one, other)
    return [[rows[position] for position in sorted(found)] for found in sets.subsets() if len(found) > 1]


def is_copy(one: Crop, other: Crop, axes: tuple[int, ...]) -> bool:
    """For one of `near_pairs`."""
    return is_same_photograph(one.pixels(), np.ascontiguousarray(np.flip(other.pixels(), axes)))


def near_pairs(hashes: Iterable[str]) -> list[tuple[int, int, tuple[int, ...]]]:
    """The positions of hashes within `MAX_HASH_DISTANCE` of each other after a flip, and that flip's axes.

    The hashes are sorted by many random choices of their bits. A near pair is all but sure to be neighbours in one,
    so it takes N log N time (Charikar 2002).
    """
    packed = np.frombuffer(bytes.fromhex("".join(hashes)), np.uint8).reshape(-1, HASH_BITS // 8)
    bits = np.unpackbits(packed, axis=1)
    inverted_words = np.packbits(_INVERTED, axis=1).view(np.uint64)
    telling = [np.flatnonzero(own > other) for own, other in (INVERTED_BY_FLIP, INVERTED_BY_FLIP[::-1])]
    rng = np.random.default_rng(0)
    pairs: set[tuple[int, int, int]] = set()
    for _ in range(_SORTS):
        # Each hash is flipped so as to clear one bit that tells of each axis. Mirror images then agree.
        flips = bits[:, rng.choice(telling[0])] + 2 * bits[:, rng.choice(telling[1])]
        chosen = rng.choice(HASH_BITS, 32, replace=False)
        keys = np.packbits(bits.take(chosen, axis=1)).view(">u4") ^ np.packbits(_INVERTED[:, chosen]).view(">u4")[flips]
        order = np.argsort(keys, kind="stable")
        in_order = packed.view(np.uint64).take(order, axis=0) ^ inverted_words.take(flips[order], axis=0)
        for step in range(1, _NEIGHBOURS + 1):
            distances = np.bitwise_count(in_order[step:] ^ in_order[:-step]).sum(axis=1)
            near = np.flatnonzero(distances <= MAX_HASH_DISTANCE)
            lower, higher = np.sort([order[near], order[near + step]], axis=0)
            pairs.update(zip(lower.tolist(), higher.tolist(), (flips[lower] ^ flips[higher]).tolist(), strict=True))
    return [(one, other, _FLIPS[flip]) for one, other, flip in sorted(pairs)]


def _contradict(one: Any, other: Any) -> bool:
    both_graded = pd.notna(one.grade) and pd.notna(other.grade)
    return bool(one.grade != other.grade if both_graded else one.referable != other.referable)


def _describe(row: Any) -> str:
    decision = "referable" if row.referable else "not referable"
    label = f"grade {row.grade}" if pd.notna(row.grade) else decision
    return f"{row.image} in {row.split} is {label}"
