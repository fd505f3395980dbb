"""The champion scores the photographs under a prefix that it has not met before."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from components.storage import Storage
from components.storage.destination import Destination
from components.storage.publish import publish_set
from components.storage.registry import ModelRegistry
from components.storage.s3 import WriteConflict
from components.workspace.folder import Workspace
from retiscreen.data.inventory import content_digests
from retiscreen.errors import RetiscreenError
from retiscreen.evaluation.drift import WINDOW, drift
from retiscreen.io.inputs import Input, find_inputs, versions_of
from retiscreen.io.memo import Memo
from retiscreen.io.predictions import TABLE
from retiscreen.io.tables import as_sheet, parse_table, table_bytes
from retiscreen.prediction.output import write_predictions
from retiscreen.prediction.predictor import Predictor
from retiscreen.reporting.phrases import status_counts

_BATCH = 500


@dataclass(frozen=True)
class Scored:
    version: str
    rows: pd.DataFrame
    """Those that are new or have changed."""
    drift: list[str]

    def __str__(self) -> str:
        if self.rows.empty:
            return "Nothing new to score."
        warnings = "".join(f" Warning: {sentence}." for sentence in self.drift)
        return f"Model {self.version} scored what was new: {status_counts(self.rows)}.{warnings}"


def score_new(workspace: Workspace, source: str, out: str) -> Scored:
    """The table at the top of `out` is the record of what is done, so any machine can go on from it."""
    store, destination, storage = (
        ModelRegistry.of(workspace),
        Destination.at(out, workspace.root),
        Storage(workspace.root),
    )
    version = store.champion()
    if destination.lies_in(Destination.at(source, workspace.root)):
        raise RetiscreenError(f"{out} lies in {source}, where its pictures would be taken for photographs")
    destination.check()
    workspace.scratch.mkdir(exist_ok=True)
    seen = destination.get(TABLE)
    table = parse_table(seen.data or b"image,status,digest\n")
    if "digest" not in table:
        raise RetiscreenError(f"{out} holds other predictions: give new photographs a place of their own")
    digests = _digests(find_inputs(storage, [source]), storage, Memo(workspace.scratch / "scored.json"))
    # What could not be read is tried again, since the fault may have passed.
    done = table[table["status"] != "unreadable"]
    known, names = set(zip(done["image"], done["digest"], strict=True)), as_sheet(pd.Series([i.image for i in digests]))
    todo = [item for item, name in zip(digests, names, strict=True) if (name, digests[item]) not in known]

    fresh, predictor = table[:0], Predictor(store.bundle(version)) if todo else None
    with TemporaryDirectory(dir=workspace.scratch) as scratch:
        while todo and predictor:
            # The table is written whole after each batch, so batches grow with it.
            size = max(_BATCH, len(table) // 20)
            batch, todo, folder = todo[:size], todo[size:], Path(scratch, "batch")
            write_predictions(predictor, batch, [""] * len(batch), storage, folder, "")
            rows = publish_set(destination, version, folder).assign(
                model=version, digest=[digests[item] for item in batch]
            )
            shutil.rmtree(folder)
            rows = rows[~_keys(rows).isin(_keys(table))]
            if rows.empty:
                continue
            table = pd.concat([rows[:0], table[~table["image"].isin(rows["image"])], rows])
            try:
                destination.put(TABLE, data := table_bytes(table), instead_of=seen)
            except WriteConflict:
                raise RetiscreenError(f"another job is scoring into {out}") from None
            if (seen := destination.get(TABLE)).data != data:
                raise RetiscreenError(f"another job is scoring into {out}")
            fresh = pd.concat([rows[:0], fresh, rows])
    if fresh.empty:
        return Scored(version, fresh, [])
    recent = table[table["model"] == version].tail(max(WINDOW, len(fresh)))
    found = drift(store.reference(version), recent)
    destination.put(
        "drift.json", json.dumps({"model": version, "images": len(recent), "drift": found}, indent=1).encode()
    )
    return Scored(version, fresh, found)


def _keys(table: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(table[["image", "digest", "status"]])


def _digests(inputs: list[Input], storage: Storage, memo: Memo) -> dict[Input, str]:
    """Of the content, so that a file that was only copied or touched is not new."""

    stamps = dict(zip((item.location for item in inputs), versions_of(inputs, storage), strict=True))
    digests = content_digests(stamps, storage, memo)
    memo.save()
    return {item: digests[item.location] for item in inputs}
