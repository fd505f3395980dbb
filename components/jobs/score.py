"""The champion scores the photographs under a prefix that it has not met before."""

import json
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from components.storage import Storage
from components.storage.publish import publish_set
from components.storage.published import DRIFT, published_by
from components.workspace.folder import Workspace
from retiscreen.data.inventory import content_digests
from retiscreen.errors import NoInputs, RetiscreenError
from retiscreen.evaluation.drift import WINDOW, drift
from retiscreen.io.destination import Folder, WriteConflict
from retiscreen.io.inputs import Input, find_inputs, identity, versions_of
from retiscreen.io.memo import Memo
from retiscreen.io.output import Output
from retiscreen.io.predictions import TABLE
from retiscreen.io.tables import from_sheet, parse_table, table_bytes
from retiscreen.prediction.job import PhotographJob
from retiscreen.prediction.predictor import Predictor
from retiscreen.reporting.disclosure import MIN_PATIENTS
from retiscreen.reporting.phrases import status_counts

_JOB = "score"
_BATCH = 500
_COLUMNS = [*PhotographJob.columns, "model", "digest"]
_PHOTOGRAPHS_A_PATIENT = 4  # two fields of each eye


@dataclass(frozen=True)
class Scored:
    version: str
    rows: pd.DataFrame
    """Those that are new."""
    drift: list[str]
    cautions: list[str]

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

    def add(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Returns those that were new. A name may be used again for another eye, so only unreadable rows give way."""
        rows = rows[~_keys(rows).isin(_keys(self.rows))]
        if rows.empty:
            return rows
        retried = self.rows["image"].isin(rows["image"]) & (self.rows["status"] == "unreadable")
        self.rows = pd.concat([self.rows[~retried], rows], ignore_index=True)
        data = table_bytes(self.rows)
        busy = RetiscreenError(f"another job is scoring into {self._output.destination.url}")
        try:
            self._output.replace(TABLE, data, instead_of=self._seen)
        except WriteConflict:
            raise busy from None
        self._seen = self._output.destination.get(TABLE)
        if self._seen.data != data:
            raise busy
        return rows


def score_new(workspace: Workspace, source: str, out: str) -> Scored:
    registry = workspace.registry()
    version = registry.champion()
    destination = workspace.place(out)
    if destination.lies_in(workspace.place(source)):
        raise RetiscreenError(f"{out} lies in {source}, which every run would have to list: give it a place of its own")
    output = published_by(_JOB, destination)
    destination.check()
    workspace.scratch.mkdir(exist_ok=True)
    storage = Storage(workspace.root)
    table = _Table(output)
    digests = _digests(source, storage, Memo(workspace.scratch / "scored.json"))
    todo = table.lacks(digests, storage)
    fresh = table.rows[:0]
    if not todo:
        return Scored(version, fresh, [], [])

    predictor = Predictor(registry.bundle(version))
    while todo:
        # The table is written whole after each batch, so batches grow with it.
        size = max(_BATCH, len(table.rows) // 20)
        batch = {item: digests[item] for item in todo[:size]}
        todo = todo[size:]
        with TemporaryDirectory(dir=workspace.scratch) as scratch:
            PhotographJob(predictor, batch, storage, "").run(Folder(scratch), _JOB)
            rows = publish_set(output, version, Path(scratch)).assign(model=version, digest=list(batch.values()))
        fresh = pd.concat([fresh, table.add(rows)])
    if fresh.empty:
        return Scored(version, fresh, [], [])
    recent = table.rows[table.rows["model"] == version].tail(max(WINDOW, len(fresh)))
    found = drift(registry.reference(version), recent)
    output.write({DRIFT: json.dumps({"model": version, "images": len(recent), "drift": found}, indent=1).encode()})
    return Scored(version, fresh, found, predictor.bundle.description.cautions())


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
