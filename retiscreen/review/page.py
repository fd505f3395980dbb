"""review.html: the rows, styles and scripts in one file, which finds its pictures beside it."""

import base64
import hashlib
import os
import posixpath
from collections import defaultdict
from collections.abc import Mapping, Sequence
from importlib.resources import files as package_files
from typing import Any

import pandas as pd

from retiscreen.fundus.lesions import LESION_KINDS
from retiscreen.io.files import Files
from retiscreen.io.hashes import short_hash
from retiscreen.io.inputs import identity
from retiscreen.prediction.patients import EYES, is_referred
from retiscreen.reporting.page import page
from retiscreen.review.pictures import ANY_KIND, LAYER_COLOURS

_SCRIPTS = ("elements.js", "grades.js", "viewer.js", "eye.js", "patient_list.js", "review.js")

Record = dict[str, Any]


def review_page(
    patients: pd.DataFrame, photographs: pd.DataFrame, files: Files, models: Mapping[str, Sequence[str]]
) -> bytes:
    """Both tables are those of a `Worklist`."""
    rows = photographs.assign(is_referred=is_referred(photographs))
    rows = rows.sort_values(["is_earlier", "probability"], ascending=[True, False], kind="stable")
    by_patient = defaultdict(list)
    layers: set[str] = set()
    for row in rows.to_dict("records"):
        photograph = _photograph(row, files)
        by_patient[row["patient"]].append(photograph)
        layers.update(photograph.get("layers", ()))
    tells_kinds = (rows[LESION_KINDS[0]] != "").any()
    shown = [name for name in LAYER_COLOURS if name in layers or (tells_kinds and name != ANY_KIND)]
    folder = _common_folder(rows["image"][rows["digest"] != ""].tolist())
    data = {
        "layers": [{"name": name, "colour": LAYER_COLOURS[name]} for name in shown],
        "patients": [_patient(row, folder, by_patient[row["patient"]]) for row in patients.to_dict("records")],
    }
    style = _asset("review.css")
    script = "\n".join(map(_asset, _SCRIPTS))
    policy = f"default-src 'none'; img-src 'self' file: data:; style-src {_source(style)}; script-src {_source(script)}"
    cautions = list(dict.fromkeys(caution for own in models.values() for caution in own))
    values = {"data": data, "style": style, "script": script, "policy": policy}
    return page("review/assets/review.html.jinja", models=list(models), cautions=cautions, **values)


def _patient(row: Record, folder: str, photographs: list[Record]) -> Record:
    return {
        "id": row["patient"],
        "name": row["patient"].removeprefix(folder),
        "decision": row["decision"],
        "reason": row["reason"],
        "probability": None if pd.isna(row["probability"]) else round(row["probability"], 4),
        "eyes": {eye: row[f"{eye}_decision"] for eye in EYES if pd.notna(row[f"{eye}_decision"])},
        "day": row.get("scored", "")[:10],
        "photographs": photographs,
    }


def _photograph(row: Record, files: Files) -> Record:
    """Without what is empty, since a page may hold very many."""
    path = identity(files, row["image"])
    counts = {kind: int(row[kind]) for kind in LESION_KINDS if row[kind] != ""}
    layers = [kind for kind, count in counts.items() if count] if counts else [ANY_KIND]
    photograph = {
        "id": short_hash(os.fsencode(f"{path} {row['digest']}")),
        "path": path,
        "digest": row["digest"],
        "eye": row["eye"],
        "status": row["status"],
        "reason": row["reason"],
        "probability": None if pd.isna(row["probability"]) else round(row["probability"], 4),
        "threshold": round(row["threshold"], 4) if pd.notna(row["probability"]) and 0 < row["threshold"] <= 1 else None,
        "grade": None if row["predicted_grade"] == "" else int(row["predicted_grade"]),
        "isReferred": row["is_referred"] or None,
        "isEarlier": row["is_earlier"] or None,
        "day": row["scored"][:10],
        "picture": row["photograph"] or row["overlay"],
        "isOverlay": (not row["photograph"] and row["overlay"] != "") or None,  # all that version 0.2.0 kept
        "outlines": row["outlines"],
        "layers": layers if row["outlines"] else None,
        "counts": {kind: count for kind, count in counts.items() if count} or None,
    }
    return {name: value for name, value in photograph.items() if value is not None and value != ""}


def _common_folder(images: list[str]) -> str:
    """With its slash. The page leaves it out of the names that are paths."""
    folder = posixpath.dirname(os.path.commonprefix(images))  # noqa: RUF071 (`commonpath` would spoil s3://)
    return folder and posixpath.join(folder, "")


def _asset(name: str) -> str:
    return package_files("retiscreen.review").joinpath("assets", name).read_text(encoding="utf-8")


def _source(code: str) -> str:
    """How a content security policy allows this code and no other."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()}'"
