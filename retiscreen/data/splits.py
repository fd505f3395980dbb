"""Dealing patients into train, validation and test, and keeping the three apart."""

import pandas as pd

from retiscreen.data.grades import is_labelled, is_referable
from retiscreen.data.settings import SplitSettings
from retiscreen.errors import RetiscreenError, some_of
from retiscreen.io.splits import SPLITS, hash_fraction
from retiscreen.progress import log


def assign_splits(images: pd.DataFrame, settings: SplitSettings) -> pd.DataFrame:
    """A patient goes where their first table says, or else by a hash of their id, so new data moves no one."""
    stated = images["split"].mask(images["split"] == "")
    patients = images["patient"]
    in_first_table = images["table"] == images["table"].groupby(patients).transform("first")
    split = stated.where(in_first_table).groupby(patients).transform("first")
    split = split.fillna(images["split_key"][split.isna()].map(lambda name: _split_by_hash(name, settings)))
    torn = patients[stated.notna() & (stated != split)].unique()
    if len(torn):
        raise RetiscreenError(
            f"patients in more than one split: {some_of(torn)}. Give each patient one split, "
            "and different people different ids"
        )
    if len(namesakes := images["split_key"][split.groupby(images["split_key"]).transform("nunique") > 1].unique()):
        log.warning(
            "File names suggest one patient in different splits: %s. If they are, give the tables a patient column",
            some_of(namesakes),
        )
    images = images.assign(split=split).drop(columns="split_key")
    check_classes(images[images["location"] != ""])
    return images


def _split_by_hash(name: str, settings: SplitSettings) -> str:
    position = hash_fraction(name, settings.seed)
    return "test" if position < settings.test else "val" if position < settings.test + settings.val else "train"


def check_classes(images: pd.DataFrame) -> None:
    graded = images[is_labelled(images)]
    for split in SPLITS:
        referable = is_referable(graded[graded["split"] == split])
        if referable.nunique() < 2:
            raise RetiscreenError(
                f"the {split} split has {len(referable):,} usable images, {referable.sum():,} of them referable, "
                "and needs both classes: add images, or change the table's split column or the `split` settings"
            )
