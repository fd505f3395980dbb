"""The champion scores the photographs under a prefix that it has not met before."""

import json
import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from components.storage import Storage
from components.storage.publish import publish_set
from components.storage.published import DRIFT, published_by
from components.storage.registry import ModelRegistry
from components.workspace.folder import Workspace
from retiscreen.data.inventory import content_digests
from retiscreen.data.patient_lookup import PatientsFrom
from retiscreen.errors import NoInputs, RetiscreenError
from retiscreen.evaluation.drift import WINDOW, drift
from retiscreen.evaluation.reference import Reference
from retiscreen.io.bundle import DESCRIPTION
from retiscreen.io.destination import Folder, Snapshot, WriteConflict
from retiscreen.io.inputs import Input, find_inputs, identity, versions_of
from retiscreen.io.memo import Memo
from retiscreen.io.output import Output
from retiscreen.io.predictions import TABLE, WORKLIST
from retiscreen.io.tables import from_sheet, parse_table, table_bytes
from retiscreen.prediction.description import Description
from retiscreen.prediction.job import PhotographJob
from retiscreen.prediction.predictor import Predictor
from retiscreen.reporting.disclosure import MIN_PATIENTS
from retiscreen.reporting.phrases import status_counts
from retiscreen.review.job import ReviewJob
from retiscreen.review.retries import retried
from retiscreen.review.roster import RECORDED, Roster
from retiscreen.review.worklist import Worklist

_JOB = "score"
_BATCH = 500
_COLUMNS = [*PhotographJob.columns, "model", "digest", "photograph", "outlines", "modified", "taken"]
_COLUMNS += ["scored", "patient_threshold", *RECORDED]
_PHOTOGRAPHS_A_PATIENT = 4  # two fields of each eye


@dataclass(frozen=True)
class Scored:
    version: str
    rows: pd.DataFrame
    """Those that are new."""
    drift: list[str]
    cautions: list[str]
    patients: pd.DataFrame | None = None
    """All so far, if there are any."""

    def __str__(self) -> str:
        return self._told(self.rows, self.drift)

    def disclosable(self) -> str:
        """The same, but with no findings of what could be a few patients."""
        if len(self.rows) >= MIN_PATIENTS * _PHOTOGRAPHS_A_PATIENT:
            return str(self)
        return self._told(self.rows[["status"]], [f"see {DRIFT}"] if self.drift else [])

    def _told(self, rows: pd.DataFrame, warnings: list[str]) -> str:
        if rows.empty:
            return "Nothing new to score."
        scored = f"Model {self.version} scored what was new: {status_counts(rows)}."
        return " ".join([scored, *(f"Warning: {sentence}." for sentence in warnings), *self.cautions])


class _Table:
    """The table at the top of the place. It is the record of what is done, so any machine can go on from it."""

    def __init__(self, output: Output) -> None:
        self._output = output
        self._seen = output.destination.get(TABLE)
        stored = parse_table(self._seen.data) if self._seen.data else pd.DataFrame()
        self.rows = stored.reindex(columns=_COLUMNS, fill_value="").astype(str)

    def lacks(self, digests: dict[Input, str], storage: Storage) -> list[Input]:
        """What could not be read is tried again, since the fault may have passed."""
        done = self.rows[self.rows["status"] != "unreadable"]
        names = (identity(storage, image) for image in from_sheet(done["image"]))
        known = set(zip(names, done["digest"], strict=True))
        return [item for item, digest in digests.items() if (identity(storage, item.location), digest) not in known]

    def add(self, rows: pd.DataFrame, roster: Roster, storage: Storage) -> pd.DataFrame:
        """Returns those that were new. A row gives way only to the same file, once that can be read."""
        rows = rows[~_keys(rows).isin(_keys(self.rows))].reindex(columns=_COLUMNS, fill_value="")
        successors = retried(storage, self.rows, rows)
        for before, now in successors.items():
            rows.loc[now, RECORDED] = self.rows.loc[before, RECORDED]
        kept = self.rows.drop(index=list(successors))
        self.store(roster.recorded(pd.concat([kept, rows], ignore_index=True)))
        return self.rows[len(kept) :]

    def store(self, rows: pd.DataFrame) -> None:
        if rows.to_numpy().tolist() == self.rows.to_numpy().tolist():
            return
        self.rows = rows
        self._seen = _replace(self._output, TABLE, table_bytes(rows), self._seen)


def score_new(
    workspace: Workspace,
    source: str,
    out: str,
    patient_table: str | None = None,
    patients_from: PatientsFrom = "names",
    privately: Callable[[], AbstractContextManager[None]] = nullcontext,
) -> Scored:
    """`privately` is entered for the work whose warnings and errors may name patients."""
    registry = workspace.registry()
    version = registry.champion()
    destination = workspace.place(out)
    if destination.lies_in(workspace.place(source)):
        raise RetiscreenError(f"{out} lies in {source}, which every run would have to list: give it a place of its own")
    output = published_by(_JOB, destination)
    destination.check()
    workspace.scratch.mkdir(exist_ok=True)
    storage = Storage(workspace.root)
    shown = {name: destination.get(name) for name in WORKLIST}  # first, so that a slow job cannot undo a later one's
    table = _Table(output)
    digests = _digests(source, storage, Memo(workspace.scratch / "scored.json"))
    todo = table.lacks(digests, storage)
    with privately():
        roster = Roster(storage, table.rows, digests, todo, patient_table, patients_from)

    fresh = table.rows[:0]
    if todo:
        predictor = Predictor(registry.bundle(version, Description))
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        of_run = {"model": version, "scored": now, "patient_threshold": repr(predictor.patient_threshold)}
        while todo:
            # The table is written whole after each batch, so batches grow with it.
            size = max(_BATCH, len(table.rows) // 20)
            batch = {item: digests[item] for item in todo[:size]}
            todo = todo[size:]
            with TemporaryDirectory(dir=workspace.scratch) as scratch:
                ReviewJob(predictor, batch, storage, "").run(Folder(scratch), _JOB)
                rows = publish_set(output, version, Path(scratch)).assign(digest=list(batch.values()), **of_run)
            fresh = pd.concat([fresh, table.add(rows, roster, storage)])
    table.store(roster.recorded(table.rows))  # the table of patients may come after the photographs

    with privately():
        photographs = roster.photographs(table.rows)
    if photographs.empty:
        return Scored(version, fresh, [], [])
    worklist = Worklist(photographs.assign(threshold=_thresholds(photographs)))
    cautions = {model: _cautions(registry, model) for model in table.rows["model"].unique()}
    for name, data in worklist.files(storage, cautions).items():
        if data != shown[name].data:
            _replace(output, name, data, shown[name])
    if fresh.empty:
        return Scored(version, fresh, [], [], worklist.patients)
    recent = table.rows[table.rows["model"] == version].tail(max(WINDOW, len(fresh)))
    found = drift(registry.reference(version, Reference), recent)
    output.write({DRIFT: json.dumps({"model": version, "images": len(recent), "drift": found}, indent=1).encode()})
    return Scored(version, fresh, found, cautions[version], worklist.patients)


def _cautions(registry: ModelRegistry, version: str) -> list[str]:
    """Without fetching the weights. None are known of a model from another store."""
    data = registry.folder(version).read(DESCRIPTION)
    if not data:
        return []
    record = json.loads(data)
    del record["checksum"]
    return Description.model_validate(record).cautions()


def _thresholds(rows: pd.DataFrame) -> pd.Series:
    """Version 0.2.0 recorded none. Its models have one threshold for eyes and patients, so `referable` decides."""
    recorded = rows["patient_threshold"].map(lambda cell: float(cell or "nan"))
    return recorded.fillna(rows["referable"].map({"True": 0.0})).fillna(math.inf)


def _replace(output: Output, name: str, data: bytes, seen: Snapshot) -> Snapshot:
    busy = RetiscreenError(f"another job is scoring into {output.destination.url}")
    try:
        output.replace(name, data, instead_of=seen)
    except WriteConflict:
        raise busy from None
    written = output.destination.get(name)
    if written.data != data:
        raise busy
    return written


def _keys(table: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(table[["image", "digest", "status"]])


def _digests(source: str, storage: Storage, memo: Memo) -> dict[Input, str]:
    """Of the content, so that a file that was only copied or touched is not new."""
    try:
        inputs = find_inputs(storage, [source])
    except NoInputs:
        return {}
    locations = [item.location for item in inputs]
    digests = content_digests(dict(zip(locations, versions_of(locations, storage), strict=True)), storage, memo)
    memo.save()
    return {item: digests[item.location] for item in inputs}
