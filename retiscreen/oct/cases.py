"""Volumes with their reports, their masks if they have any, and their split."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from retiscreen.errors import RetiscreenError, Unreadable, some_of
from retiscreen.io.files import Files
from retiscreen.io.patients import eye_in_name, find_doubt, patient_key, split_key
from retiscreen.io.sheets import read_file
from retiscreen.io.splits import hash_fraction, split_at
from retiscreen.oct.clinical_reports import Statement, read_reports
from retiscreen.oct.details import Details, key_of, read_volume_table
from retiscreen.oct.settings import PrepareSettings
from retiscreen.oct.volumes import Source, Volume, check_names, find_masks, find_volumes, read_stack, read_volume
from retiscreen.progress import log
from retiscreen.reporting.disclosure import are_few


@dataclass(frozen=True)
class Case:
    source: Source
    details: Details
    report: list[Statement]
    """Empty if there is none, which is not to say that the eye is healthy."""
    masks: Source | None
    split: str

    @property
    def patient(self) -> str:
        return self.details.patient or self.source.name

    def read(self, files: Files, spacing_um: list[float] | None, findings: int) -> tuple[Volume, np.ndarray | None]:
        """The volume, and each voxel's finding counted from 1 if it has masks."""
        try:
            volume = read_volume(files, self.source, self.details, spacing_um)
            masks = read_stack(files, self.masks).pixels if self.masks else None
        except Unreadable as error:
            raise RetiscreenError(f"volume {self.source.name}: {error}") from None
        for statement in self.report:
            if statement.bscan not in (None, *volume.stack.numbers):
                first, last = np.sort(volume.stack.numbers)[[0, -1]]
                raise RetiscreenError(
                    f"row {statement.row} of the reports names B-scan {statement.bscan}, which volume "
                    f"{self.source.name} lacks: its B-scans are numbered from {first} to {last}"
                )
        if masks is None:
            return volume, None
        if masks.shape != volume.stack.pixels.shape:
            raise RetiscreenError(f"the masks of volume {self.source.name} differ from its B-scans in number or size")
        if findings > 1 and masks.max() > findings:
            raise RetiscreenError(
                f"the masks of volume {self.source.name} hold {masks.max()}: number the findings 1 to {findings}"
            )
        return volume, np.minimum(volume.stack.by_position(masks), findings).astype(np.uint8)


@dataclass(frozen=True)
class Cases:
    settings: PrepareSettings
    cases: list[Case]

    @classmethod
    def gather(cls, files: Files, settings: PrepareSettings) -> Self:
        if not (settings.volumes and settings.reports):
            raise RetiscreenError("set oct_prepare.volumes and oct_prepare.reports")
        sources = find_volumes(files, settings.volumes)
        check_names(sources)
        keys = [key_of(source.name) for source in sources]
        details, others = read_volume_table(files, settings.table)
        reports = read_reports(read_file(files, settings.reports), settings.reports, settings.vocabulary)
        masks = {key_of(mask.name): mask for mask in find_masks(files, settings.masks)} if settings.masks else {}
        for table, named in ((settings.reports, reports), (settings.table, details), (settings.masks, masks)):
            absent = sorted(named.keys() - set(keys))
            if absent:
                raise RetiscreenError(f"{table} names volumes that {settings.volumes} lacks: {some_of(absent)}")
        silent = [key for key in keys if key not in reports]
        if silent:
            log.warning("No report, so neither healthy nor ill to the weak arms: %s", some_of(silent))

        known = [details.get(key, Details()) for key in keys]
        rows = others.reindex(keys).fillna("").reset_index(drop=True)
        rows = rows.assign(path=keys, id=[own.patient for own in known], split=[own.split for own in known], eye="")
        rows["patient"] = _patients(rows, settings.table or settings.volumes)
        splits = _splits(rows, rows["path"].isin(reports), settings)
        cases = [
            Case(source, replace(own, patient=patient), reports.get(key, []), masks.get(key), splits[patient])
            for source, own, key, patient in zip(sources, known, keys, rows["patient"], strict=True)
        ]
        for split in ("train", "test"):
            if not any(case.split == split and case.report for case in cases):
                raise RetiscreenError(
                    f"no volume with a report is in the {split} split: give the volume table a split column"
                )
        return cls(settings, cases)

    def of(self, split: str) -> list[Case]:
        return [case for case in self.cases if case.split == split]

    def are_few_in(self, split: str) -> bool:
        own = self.of(split)
        return are_few((case.patient for case in own), (case.details.synthetic for case in own))

    def to_json(self) -> bytes:
        return TypeAdapter(Cases).dump_json(self, indent=1)

    @staticmethod
    def from_json(data: bytes) -> "Cases":
        return TypeAdapter(Cases).validate_json(data)


def _patients(rows: pd.DataFrame, name: str) -> pd.Series:
    """Each volume's patient, in their first spelling: by its id, or else by its name, with `12_OD` and `12_OS` one."""
    owners = rows["id"].mask(rows["id"] == "", rows["path"].map(lambda path: eye_in_name(path).owner))
    keys = owners.map(patient_key).mask(owners == "", "/" + rows["path"])
    doubt = find_doubt(rows.assign(patient=keys))
    if doubt:
        raise RetiscreenError(f"{name} {doubt.sign}: give every volume its `patient` in the volume table")
    return owners.mask(owners == "", rows["path"]).groupby(keys).transform("first")


def _splits(rows: pd.DataFrame, has_report: pd.Series, settings: PrepareSettings) -> dict[str, str]:
    """By patient: as the table says, or else by a hash.

    Validation gives way where testing or training has no one, and takes from training where it has no one itself.
    """
    keys = rows["hashed_id"].mask(rows["hashed_id"] == "", rows["path"]).groupby(rows["patient"]).agg(split_key)
    position = keys.map(lambda key: hash_fraction(key, 0))
    splits = position.map(lambda fraction: split_at(fraction, settings.test, settings.val)).astype(object)
    stated = rows[rows["split"] != ""].drop_duplicates(["patient", "split"])
    torn = stated["patient"][stated["patient"].duplicated()]
    if len(torn):
        raise RetiscreenError(f"patients in more than one split: {some_of(torn)}")
    splits[stated["patient"]] = stated["split"].to_numpy()
    taken = set(splits[rows["patient"][has_report]])
    is_stated = splits.index.isin(stated["patient"])
    if "test" not in taken:
        splits[(splits == "val") & is_stated] = "test"
    if "train" not in taken:
        splits[(splits == "val") & ~is_stated] = "train"
    reported = splits[rows["patient"][has_report].unique()]
    if settings.val and "val" not in set(reported):
        splits[_lent(position[reported.index[reported == "train"]], settings.val)] = "val"
    return {str(patient): split for patient, split in splits.items()}


def _lent(position: pd.Series, share: float) -> pd.Index:
    """The training patients whose hash is in the top `share`: at least one, and never all."""
    count = max(1, (position >= 1 - share).sum())
    return position.nlargest(min(count, len(position) - 1)).index
