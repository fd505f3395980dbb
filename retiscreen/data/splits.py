"""Putting patients into train, validation and test, and keeping the three apart."""

import pandas as pd

from retiscreen.data.grades import is_labelled, is_referable
from retiscreen.data.settings import LOCAL, SplitSettings, option
from retiscreen.errors import RetiscreenError, some_of
from retiscreen.io.patients import split_key
from retiscreen.io.sheets import EXTRA
from retiscreen.io.splits import SPLITS, hash_fraction, split_at
from retiscreen.reporting.disclosure import are_few


def assign_splits(images: pd.DataFrame, settings: SplitSettings, earlier: pd.DataFrame | None = None) -> pd.DataFrame:
    """A patient goes where their first table says, or else by a hash of their key in it, which `split_key` records.

    `earlier` are the rows that the last run gave. A patient keeps their key of then, so new data moves no one.
    """
    patients = images["patient"]
    stated = images["split"].mask(images["split"] == "")
    in_first_table = images["table"] == images["table"].groupby(patients).transform("first")
    split = stated.where(in_first_table).groupby(patients).transform("first")

    hashed = images[in_first_table & split.isna()]
    keys = hashed.groupby("patient")["split_key"].agg(split_key)
    if earlier is not None:
        keys.update(_earlier_keys(hashed, earlier))
    split = split.fillna(patients.map({patient: _split_by_hash(key, settings) for patient, key in keys.items()}))
    torn = patients[stated.notna() & (stated != split)].unique()
    if len(torn):
        raise RetiscreenError(
            f"patients in more than one split: {some_of(torn)}. Give each patient one split, or add "
            f"{option('split', 'hash')} to split by patient anew. If tables give one id to different people, add "
            f"{option('patients', LOCAL)}"
        )
    images = images.assign(split=split, split_key=patients.map(keys).astype(object).fillna(""))
    if "namesake" in images:
        _check_namesakes(images[images["namesake"] != ""])
    check_classes(images[images["location"] != ""])
    return images.drop(columns="namesake", errors="ignore")


def _earlier_keys(images: pd.DataFrame, earlier: pd.DataFrame) -> pd.Series:
    """By patient. One whose id has changed is known by their files."""
    earlier = earlier[earlier["location"] != ""]
    if "split_key" not in earlier:  # Up to version 0.3.0 it was that of the rows that were there.
        return images[images["location"].isin(earlier["location"])].groupby("patient")["split_key"].agg(split_key)
    earlier = earlier[earlier["split_key"] != ""]

    def keys_by(column: str) -> pd.Series:
        found = images[column].map(dict(zip(earlier[column], earlier["split_key"], strict=True))).dropna()
        return found.groupby(images["patient"]).agg(split_key)

    return keys_by("patient").combine_first(keys_by("location"))


def check_classes(images: pd.DataFrame) -> None:
    labelled = images[is_labelled(images)]
    for split in SPLITS:
        referable = is_referable(labelled[labelled["split"] == split])
        if referable.nunique() < 2:
            raise RetiscreenError(
                f"the {split} split has {len(referable):,} usable images, {referable.sum():,} of them referable, "
                "and needs both classes: add images, or change the table's split column or the `split` settings"
            )


def has_small_split(images: pd.DataFrame) -> bool:
    return any(are_of_few_patients(images[images["split"] == split]) for split in ("val", "test"))


def are_of_few_patients(images: pd.DataFrame) -> bool:
    return are_few(images["patient"], images.get(f"{EXTRA}synthetic", pd.Series("", images.index)) == "yes")


def _split_by_hash(key: str, settings: SplitSettings) -> str:
    return split_at(hash_fraction(key, settings.seed), settings.test, settings.val)


def _check_namesakes(images: pd.DataFrame) -> None:
    """`12_OD` in one table and `12_OS` in another may be one person or two, which matters if their splits differ."""
    torn = images[images.groupby("namesake")["split"].transform("nunique") > 1]
    if len(torn):
        example = torn[torn["namesake"] == torn["namesake"].iloc[0]].drop_duplicates("split")
        raise RetiscreenError(
            f"file names suggest one patient in different splits, such as {some_of(example['image'])}. If so, give the "
            f"tables a patient column. If each table numbers its own people, add {option('patients', LOCAL)}"
        )
