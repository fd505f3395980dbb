"""Putting patients into train, validation and test, and keeping the three apart."""

import pandas as pd

from retiscreen.data.grades import is_labelled, is_referable
from retiscreen.data.settings import LOCAL, SplitSettings, option
from retiscreen.errors import RetiscreenError, some_of
from retiscreen.io.patients import split_key
from retiscreen.io.splits import SPLITS, hash_fraction


def assign_splits(images: pd.DataFrame, settings: SplitSettings) -> pd.DataFrame:
    """A patient goes where their first table says, or else by a hash of their key in it, so new data moves no one."""
    patients = images["patient"]
    stated = images["split"].mask(images["split"] == "")
    in_first_table = images["table"] == images["table"].groupby(patients).transform("first")
    split = stated.where(in_first_table).groupby(patients).transform("first")

    keys = images[in_first_table & split.isna()].groupby("patient")["split_key"].agg(split_key)
    split = split.fillna(patients.map({patient: _split_by_hash(key, settings) for patient, key in keys.items()}))
    torn = patients[stated.notna() & (stated != split)].unique()
    if len(torn):
        raise RetiscreenError(
            f"patients in more than one split: {some_of(torn)}. Give each patient one split, or add "
            f"{option('split', 'hash')} to split by patient anew. If tables give one id to different people, add "
            f"{option('patients', LOCAL)}"
        )
    images = images.assign(split=split)
    if "namesake" in images:
        _check_namesakes(images[images["namesake"] != ""])
    check_classes(images[images["location"] != ""])
    return images.drop(columns=["split_key", "namesake"], errors="ignore")


def check_classes(images: pd.DataFrame) -> None:
    labelled = images[is_labelled(images)]
    for split in SPLITS:
        referable = is_referable(labelled[labelled["split"] == split])
        if referable.nunique() < 2:
            raise RetiscreenError(
                f"the {split} split has {len(referable):,} usable images, {referable.sum():,} of them referable, "
                "and needs both classes: add images, or change the table's split column or the `split` settings"
            )


def _split_by_hash(key: str, settings: SplitSettings) -> str:
    position = hash_fraction(key, settings.seed)
    if position < settings.test:
        return "test"
    return "val" if position < settings.test + settings.val else "train"


def _check_namesakes(images: pd.DataFrame) -> None:
    """`12_OD` in one table and `12_OS` in another may be one person or two, which matters if their splits differ."""
    torn = images[images.groupby("namesake")["split"].transform("nunique") > 1]
    if len(torn):
        example = torn[torn["namesake"] == torn["namesake"].iloc[0]].drop_duplicates("split")
        raise RetiscreenError(
            f"file names suggest one patient in different splits, such as {some_of(example['image'])}. If so, give the "
            f"tables a patient column. If each table numbers its own people, add {option('patients', LOCAL)}"
        )
