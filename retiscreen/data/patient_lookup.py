"""Whose each photograph is, and of which eye, when photographs are scored and have no labels."""

import io
import os
import posixpath
import re
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Literal, NamedTuple

import pandas as pd

from retiscreen.data.labels import read_patient_table
from retiscreen.data.name_index import NameIndex
from retiscreen.data.sources import path_in
from retiscreen.errors import RetiscreenError, some_of
from retiscreen.io.files import Entry, Files, stem_path
from retiscreen.io.inputs import identity
from retiscreen.io.patients import EYE_WORDS, eye_in_name, patient_key
from retiscreen.io.sheets import meaning_of, read_file
from retiscreen.parallel import in_order
from retiscreen.progress import log

PatientsFrom = Literal["names", "folders", "dicom"]
_ANONYMOUS = re.compile(r"anon\D*|unknown|none|removed|n/?a|[\W0x]*", re.IGNORECASE)


class Patients(NamedTuple):
    photographs: pd.DataFrame
    """`patient` and `eye`, indexed by location. An eye that nothing states is empty."""
    absent: pd.DataFrame
    """`image`, `patient` and `eye` of the table's rows that name none of the photographs."""


class _Owner(NamedTuple):
    patient: str
    eye: str
    folder: str = ""
    """The only one in which the id is sure to mean this person. Empty if it holds everywhere."""
    birth_date: str = ""


def find_patients(
    files: Files,
    locations: Sequence[str],
    table: str | None = None,
    source: PatientsFrom = "names",
    settled: Collection[str] = (),
) -> Patients:
    """From the table, and for what that does not say, from `source`.

    A photograph of which neither says anything is a patient by itself, called by its location. The caller knows
    whose the locations `settled` are, so their birth dates raise no doubt.
    """
    locations = list(dict.fromkeys(locations))
    readers: dict[str, Callable[[str], _Owner]] = {
        "names": _from_name,
        "folders": _from_folder,
        "dicom": partial(_from_dicom, files),
    }
    owners = (in_order if source == "dicom" else map)(readers[source], locations)
    rows = pd.DataFrame(list(owners), index=locations, columns=list(_Owner._fields), dtype=object)
    rows.loc[rows.index.isin(settled), "birth_date"] = ""
    absent = pd.DataFrame(columns=["image", "patient", "eye"], dtype=object)
    if table:
        listed = listed_in(files, table, locations)
        absent = listed.loc[listed["location"] == "", list(absent)].reset_index(drop=True)
        present = listed[listed["location"] != ""].set_index("location")
        with_id = present[present["patient"] != ""]
        with_eye = present[present["eye"] != ""]
        rows.loc[with_id.index, ["patient", "folder", "birth_date"]] = with_id[["patient"]].assign(
            folder="", birth_date=""
        )
        rows.loc[with_eye.index, "eye"] = with_eye["eye"]
    return _named(rows, absent)


def _named(rows: pd.DataFrame, absent: pd.DataFrame) -> Patients:
    """Each patient in one spelling. One id in several folders may be several people, so each gets its folder."""
    keys = rows["patient"].map(patient_key).mask(rows["patient"] == "")
    birth_dates = rows["birth_date"].mask(rows["birth_date"] == "").groupby(keys).nunique()
    if (birth_dates > 1).any():
        shared = some_of(birth_dates.index[birth_dates > 1])
        raise RetiscreenError(f"people with different birth dates share a DICOM patient id, {shared}: give --table")
    spellings: dict[str, str] = {}

    def first_spelling(patient: str) -> str:
        return spellings.setdefault(patient_key(patient), patient)

    patients = rows["patient"].map(first_spelling)
    in_several = (rows["folder"].groupby(keys).transform("nunique") > 1) & (rows["folder"] != "")
    patients = patients.mask(in_several, rows["folder"] + "/" + patients).mask(keys.isna(), rows.index.to_series())
    absent_patients = absent["patient"].map(first_spelling).mask(absent["patient"] == "", absent["image"])
    return Patients(rows[["patient", "eye"]].assign(patient=patients), absent.assign(patient=absent_patients))


def _from_name(location: str) -> _Owner:
    folder, name = posixpath.split(stem_path(location))
    folder, folder_eye = _above_the_eye(folder)
    owner, eye = eye_in_name(name)
    return _Owner(owner, eye or meaning_of(name, EYE_WORDS) or folder_eye, folder or ".")


def _from_folder(location: str) -> _Owner:
    by_name = _from_name(location)
    above, name = posixpath.split(by_name.folder)
    owner, eye = eye_in_name(name)
    return _Owner("" if name in (".", "..") else owner or name, by_name.eye or eye, above or ".")


def _above_the_eye(folder: str) -> tuple[str, str]:
    """The folder above one that is called after an eye, and that eye. Any other folder is returned as it is."""
    above, name = posixpath.split(folder)
    eye = meaning_of(name, EYE_WORDS)
    return (above, eye) if eye else (folder, "")


def _from_dicom(files: Files, location: str) -> _Owner:
    import pydicom

    by_name = _from_name(location)
    try:
        tags = pydicom.dcmread(io.BytesIO(files.read(location)), stop_before_pixels=True)
        patient = str(tags.get("PatientID") or "").strip()
        side = str(tags.get("ImageLaterality") or tags.get("Laterality") or "")
        birth_date = str(tags.get("PatientBirthDate") or "")
    except Exception:  # It is of another format, or scoring will call it unreadable.
        return by_name
    eye = meaning_of(side, EYE_WORDS) or by_name.eye
    return by_name._replace(eye=eye) if _ANONYMOUS.fullmatch(patient) else _Owner(patient, eye, "", birth_date)


def listed_in(files: Files, table: str, locations: Sequence[str]) -> pd.DataFrame:
    """The table's rows, each once, with the `location` that each names: empty if that is none of these."""
    by_path = {identity(files, location): location for location in locations}
    by_ending = NameIndex(Entry(location, path) for path, location in by_path.items())

    def locate(image: str) -> str:
        path = path_in(os.path.dirname(table), image)
        is_another_file = os.path.isfile(files.local(path))
        return by_path.get(identity(files, path)) or ("" if is_another_file else by_ending.find(image))

    rows = read_patient_table(read_file(files, table), table)
    rows = rows.assign(location=rows["image"].map(locate))
    photograph = rows["location"].mask(rows["location"] == "", rows["image"])
    rows = rows[~pd.concat([photograph, rows["patient"].map(patient_key), rows["eye"]], axis=1).duplicated()]
    found = rows["location"][rows["location"] != ""]
    if found.duplicated().any():
        raise RetiscreenError(f"{table} gives two patients or eyes for {some_of(found[found.duplicated()])}")
    if locations and found.empty:
        raise RetiscreenError(f"{table} names none of the photographs: give their file names in its image column")
    if unlisted := sorted(set(locations) - set(found)):
        log.warning("%s has no row for %s", table, some_of(unlisted))
    return rows
