"""Dealing patients into train, validation and test, and keeping the three apart."""

import hashlib

import pandas as pd

from retiscreen.data.labels import REFERABLE_GRADE, SPLITS
from retiscreen.errors import RetiscreenError, some_of
from retiscreen.progress import log
from retiscreen.settings import SplitSettings


def assign_splits(images: pd.DataFrame, settings: SplitSettings) -> pd.DataFrame:
    """A patient goes where their first table says, or else by a hash of their id, so new data moves no one."""
    stated = images["split"].mask(images["split"] == "")
    patients = images["patient"]
    in_first_table = images["table"] == images["table"].groupby(patients).transform("first")
    split = stated.where(in_first_table).groupby(patients).transform("first")
    split = split.fillna(images["deal"][split.isna()].map(lambda name: _deal(name, settings)))
    torn = patients[stated.notna() & (stated != split)].unique()
    if len(torn):
        raise RetiscreenError(
            f"patients in more than one split: {some_of(torn)}. Give each patient one split, "
            "and different people different ids"
        )
    if len(namesakes := images["deal"][split.groupby(images["deal"]).transform("nunique") > 1].unique()):
        log.warning(
            "File names suggest one patient in different splits: %s. If they are, give the tables a patient column",
            some_of(namesakes),
        )
    images = images.assign(split=split).drop(columns="deal")
    check_classes(images[images["location"] != ""])
    return images


def lot(name: str, seed: int) -> float:
    """From 0 to 1, by the name alone."""
    return int.from_bytes(hashlib.sha256(f"{seed}/{name}".encode()).digest()[:8]) / 2**64


def _deal(name: str, settings: SplitSettings) -> str:
    position = lot(name, settings.seed)
    return "test" if position < settings.test else "val" if position < settings.test + settings.val else "train"


def is_referable(images: pd.DataFrame) -> pd.Series:
    return images["grade"].astype(int) >= REFERABLE_GRADE


def check_classes(images: pd.DataFrame) -> None:
    graded = images[images["grade"] != ""]
    for split in SPLITS:
        referable = is_referable(graded[graded["split"] == split])
        if referable.nunique() < 2:
            raise RetiscreenError(
                f"the {split} split has {len(referable):,} usable images, {referable.sum():,} of them referable, "
                "and needs both classes: add images, or change the table's split column or the `split` settings"
            )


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
