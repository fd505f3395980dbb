"""Volumes with their reports, their masks if they have any, and their split."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import TypeAdapter

from retiscreen.errors import RetiscreenError, Unreadable, some_of
from retiscreen.io.files import Files
from retiscreen.io.splits import hash_fraction
from retiscreen.oct.clinical_reports import Statement, read_reports
from retiscreen.oct.details import Details, key_of, read_details, table_bytes
from retiscreen.oct.settings import PrepareSettings
from retiscreen.oct.volumes import Source, Volume, check_names, find_volumes, read_stack, read_volume
from retiscreen.progress import log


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
                first, last = volume.stack.numbers[[0, -1]]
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
        return volume, np.minimum(masks, findings).astype(np.uint8)


@dataclass(frozen=True)
class Cases:
    settings: PrepareSettings
    cases: list[Case]

    @classmethod
    def gather(cls, files: Files, settings: PrepareSettings) -> Self:
        if not (settings.volumes and settings.reports):
            raise RetiscreenError("set oct_prepare.volumes and oct_prepare.reports")
        check_names(sources := find_volumes(files, settings.volumes))
        details = read_details(files, settings.table)
        reports = read_reports(table_bytes(files, settings.reports), settings.reports, settings.vocabulary)
        masks = {key_of(mask.name): mask for mask in find_volumes(files, settings.masks)} if settings.masks else {}
        keys = [key_of(source.name) for source in sources]
        for table, named in ((settings.reports, reports), (settings.table, details), (settings.masks, masks)):
            if absent := sorted(named.keys() - set(keys)):
                raise RetiscreenError(f"{table} names volumes that {settings.volumes} lacks: {some_of(absent)}")
        if silent := [key for key in keys if key not in reports]:
            log.warning("No report, so neither healthy nor ill to the weak arms: %s", some_of(silent))

        stated = {(own.patient or key, own.split) for key, own in details.items() if own.split}
        if torn := sorted(patient for patient, split in stated if split == "test" and (patient, "train") in stated):
            raise RetiscreenError(f"patients in more than one split: {some_of(torn)}")
        cases, splits = [], dict(stated)
        for key, source in zip(keys, sources, strict=True):
            own = details.get(key, Details())
            split = splits.get(
                own.patient or key, "test" if hash_fraction(own.patient or key, 0) < settings.test else "train"
            )
            cases.append(Case(source, own, reports.get(key, []), masks.get(key), split))
        for split in ("train", "test"):
            if not any(case.split == split and case.report for case in cases):
                raise RetiscreenError(
                    f"no volume with a report is in the {split} split: give the volume table a split column"
                )
        return cls(settings, cases)

    def of(self, split: str) -> list[Case]:
        return [case for case in self.cases if case.split == split]

    def to_json(self) -> bytes:
        return TypeAdapter(Cases).dump_json(self, indent=1)

    @staticmethod
    def from_json(data: bytes) -> "Cases":
        return TypeAdapter(Cases).validate_json(data)
