"""Whose each row of `score`'s table is. Files leave the inbox, names are used again, and tables are replaced.

What a name says can be read again at any time. What a table or a DICOM tag says is recorded in the row, and stays.
So are the eyes whose photographs the table listed for the row's patient, and that have not come.
"""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from retiscreen.data.patient_lookup import PatientsFrom, find_patients, listed_in
from retiscreen.errors import some_of
from retiscreen.io.files import Files
from retiscreen.io.inputs import Input, identity
from retiscreen.io.patients import patient_key
from retiscreen.io.tables import as_sheet, from_sheet
from retiscreen.progress import log
from retiscreen.review.visits import MISSING, with_absent

STATED = ["stated_patient", "stated_eye"]
RECORDED = ["awaited", *STATED]
_ANY_EYE = "unknown"
_REUSED = "a file name was used again, and the table may mean the earlier photograph"
_DISPUTED = "the table now gives this file name to another patient"
_TAKEN = "the listed file was scored as another patient's"


class _Owner(NamedTuple):
    patient: str = ""
    eye: str = ""


class _Attribution(NamedTuple):
    path: str
    stated: _Owner
    """What to record."""
    presumed: _Owner = _Owner()
    """Whose it seems to be, where that is too doubtful to record."""
    doubt: str = ""
    """Why it cannot pass an eye."""
    rival: _Owner | None = None
    """Whose the table says that it is instead."""


class Roster:
    def __init__(
        self,
        files: Files,
        rows: pd.DataFrame,
        inbox: Mapping[Input, str],
        new: Sequence[Input],
        table: str | None,
        source: PatientsFrom,
    ) -> None:
        """Make it before scoring `new`, since it stops on doubt. `inbox` has the digest of each file that is there."""
        images = [*from_sheet(rows["image"]), *(item.location for item in inbox)]
        self._paths = {image: identity(files, image) for image in dict.fromkeys(images)}
        self._locations = {path: image for image, path in self._paths.items()}
        self._digests = {self._paths[item.location]: digest for item, digest in inbox.items()}
        locations = list(self._locations.values())
        self._named = self._find(files, locations, "folders" if source == "folders" else "names")
        self._listed: dict[str, _Owner] = {}
        self._absent: list[tuple[str, _Owner]] = []
        for row in listed_in(files, table, locations).itertuples() if table else ():
            if row.location:
                self._listed[self._paths[row.location]] = _Owner(row.patient, row.eye)
            else:
                self._absent.append((row.image, _Owner(row.patient, row.eye)))
        self._tagged = self._read_tags(files, [item.location for item in new]) if source == "dicom" else {}
        if self._tagged:
            self._check_returning(files, from_sheet(rows))

    def recorded(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The table's rows with `RECORDED` brought up to date."""
        found = list(self._attribute(rows))
        stated = pd.DataFrame([one.stated for one in found], rows.index, STATED, dtype=object)
        missing = defaultdict(set)
        for _, owner in self._absent:
            missing[patient_key(owner.patient)].add(owner.eye or _ANY_EYE)
        awaited = [
            " ".join(sorted(missing[patient_key(one.stated.patient)])) if self._is_listed(one) else before
            for one, before in zip(found, rows["awaited"], strict=True)
        ]
        return rows.assign(awaited=awaited, **as_sheet(stated))

    def photographs(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows as plain text with their `patient`, `eye` and `run`, and then the photographs that are absent."""
        found = list(self._attribute(rows))
        spellings: dict[str, str] = {}

        def spelt(patient: str) -> str:
            return patient and spellings.setdefault(patient_key(patient), patient)

        stated = [spelt(one.stated.patient or one.presumed.patient) for one in found]
        absent = [(image, spelt(owner.patient) or image, owner.eye, MISSING) for image, owner in self._absent]
        rivals = [(self._locations[one.path], spelt(one.rival[0]), one.rival[1], _TAKEN) for one in found if one.rival]
        by_name = self._by_name([one.path for one in found], spellings)
        rows = from_sheet(rows).astype(object)
        if doubtful := [self._locations[one.path] for one in found if one.doubt or one.rival]:
            log.warning("It is in doubt whose these are, so their patients do not pass: %s", some_of(doubtful))
        doubts = pd.Series([one.doubt for one in found], rows.index, dtype=object)
        rows = rows.assign(
            patient=[patient or named for patient, named in zip(stated, by_name, strict=True)],
            eye=[one.stated.eye or one.presumed.eye or self._named[one.path].eye for one in found],
            reason=rows["reason"].mask(rows["reason"] == "", doubts),
            # Version 0.2.0 recorded no times, so any of its rows may be from a run of its own.
            run=((rows["scored"] != rows["scored"].shift()) | (rows["scored"] == "")).cumsum(),
        )
        rows["is_reused"] = rows.assign(path=[one.path for one in found]).duplicated(["patient", "path"])
        is_listed = pd.Series(map(self._is_listed, found), rows.index, bool)
        absent += _still_awaited(rows.assign(awaited=rows["awaited"].mask(is_listed, "")))
        unseen = pd.DataFrame([*absent, *rivals], columns=["image", "patient", "eye", "reason"], dtype=object)
        return with_absent(rows, unseen)

    def _is_listed(self, found: _Attribution) -> bool:
        """Whether the table still has this photograph's row, and so speaks for what else its patient lacks."""
        listed = self._listed.get(found.path, _Owner()).patient
        return listed != "" and patient_key(listed) == patient_key(found.stated.patient)

    def _attribute(self, rows: pd.DataFrame) -> Iterator[_Attribution]:
        rows = from_sheet(rows[["image", "digest", *STATED]])
        paths = [self._paths[image] for image in rows["image"]]
        latest = dict(zip(paths, rows["digest"], strict=True)) | self._digests
        earlier: dict[str, str] = {}
        for path, row in zip(paths, rows.itertuples(), strict=True):
            found = _Attribution(path, _Owner(row.stated_patient, row.stated_eye))
            if row.digest == latest[path]:
                found = self._of_latest(path, found.stated, earlier.get(path, ""))
            if found.stated.patient:
                earlier[path] = found.stated.patient
            yield found

    def _of_latest(self, path: str, stated: _Owner, earlier_patient: str) -> _Attribution:
        """A table names files and not contents, so it may be behind the camera, or ahead of it."""
        tagged = self._tagged.get(path, _Owner())
        listed = self._listed.get(path, _Owner())
        owner = _Owner(listed.patient or stated.patient or tagged.patient, listed.eye or stated.eye or tagged.eye)
        key = patient_key(listed.patient)
        confirmed = {patient_key(tagged.patient), patient_key(posixpath.basename(self._named[path].patient))}
        if not listed.patient or key in confirmed or key == patient_key(stated.patient):
            return _Attribution(path, owner)
        if stated.patient:
            return _Attribution(path, stated, doubt=_DISPUTED if path in self._digests else "", rival=owner)
        if key == patient_key(earlier_patient):
            return _Attribution(path, stated, presumed=owner, doubt=_REUSED)
        return _Attribution(path, owner)

    def _by_name(self, paths: Sequence[str], stated: Mapping[str, str]) -> Iterator[str]:
        """Each row's patient by its path. An id that is also among the keys `stated` may be another person's."""
        uses: Counter[str] = Counter()
        for path in paths:
            uses[path] += 1
            location, patient = self._locations[path], self._named[path].patient
            if not patient:
                yield location if uses[path] == 1 else f"{location} ({uses[path]})"
            else:
                yield f"{posixpath.dirname(location) or '.'}/{patient}" if patient_key(patient) in stated else patient

    def _find(
        self, files: Files, locations: Sequence[str], source: PatientsFrom, settled: Collection[str] = ()
    ) -> dict[str, _Owner]:
        """By path. The patient is empty where `source` gives none."""
        found = find_patients(files, locations, source=source, settled=settled).photographs.itertuples()
        return {self._paths[at]: _Owner("" if patient == at else patient, eye) for at, patient, eye in found}

    def _read_tags(self, files: Files, locations: Sequence[str]) -> dict[str, _Owner]:
        """Only what the names do not say too."""
        named = self._find(files, locations, "names")
        settled = [self._locations[path] for path, owner in self._listed.items() if owner.patient]
        return {
            path: _Owner("" if owner.patient == named[path].patient else owner.patient, owner.eye)
            for path, owner in self._find(files, locations, "dicom", settled).items()
        }

    def _check_returning(self, files: Files, rows: pd.DataFrame) -> None:
        """Read a returning id's earlier files beside its new ones, which stops the job if their birth dates differ."""
        new = [path for path, owner in self._tagged.items() if owner.patient]
        ids = {patient_key(self._tagged[path].patient) for path in new}
        returning = rows["image"][rows["stated_patient"].map(patient_key).isin(ids)]
        earlier = [path for path in map(self._paths.__getitem__, returning) if path in self._digests]
        if earlier:
            self._read_tags(files, [self._locations[path] for path in (*earlier, *new)])


def _still_awaited(rows: pd.DataFrame) -> list[tuple[str, str, str, str]]:
    """The eyes that a table since replaced was waiting for, and of which no photograph has come in a later run."""
    last_run = rows.groupby(["patient", "eye"])["run"].max().to_dict()
    last_run |= {(patient, _ANY_EYE): run for patient, run in rows.groupby("patient")["run"].max().items()}
    waiting = rows[rows["awaited"] != ""].groupby(["patient", "awaited"])["run"].max().to_dict()
    lacking = dict.fromkeys(
        (patient, eye)
        for (patient, eyes), run in waiting.items()
        for eye in eyes.split()
        if last_run.get((patient, eye), 0) <= run
    )
    return [(f"{patient} {eye}", patient, "" if eye == _ANY_EYE else eye, MISSING) for patient, eye in lacking]
