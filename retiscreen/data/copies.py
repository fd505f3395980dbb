"""Finding photographs that are copies of each other."""

import pandas as pd

from retiscreen.errors import some_of
from retiscreen.io.splits import SPLITS
from retiscreen.progress import log


def exclude_copies(crops: pd.DataFrame) -> pd.DataFrame:
    """Keep one of each set of identical crops, in the most held-out split, or none if its grades there differ."""
    usable = crops[crops["status"] == "ok"]
    copies = usable[usable["crop_hash"].duplicated(keep=False)]
    copies = copies.sort_values("split", key=lambda split: -split.map(SPLITS.index), kind="stable")
    kept = copies.groupby("crop_hash")[["image", "split"]].transform("first")
    reasons = ("identical to " + kept["image"] + " in " + kept["split"])[copies["image"] != kept["image"]]
    peers = copies[copies["split"] == kept["split"]]
    disputed = peers[peers.groupby("crop_hash")["grade"].transform("nunique") > 1]
    crops = crops.copy()
    crops.loc[reasons.index, "reason"] = reasons
    crops.loc[disputed.index, "reason"] = "identical to an image with another grade"
    excluded = reasons.index.union(disputed.index)
    crops.loc[excluded, "status"] = "excluded"
    if len(excluded):
        log.warning("Copies of other images, left out: %s", some_of(crops.loc[excluded, "image"]))
    return crops
