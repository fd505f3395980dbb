"""Stamp each stage with what DVC cannot follow: installed code, default settings and files that settings name.

It also tries the places that the run will publish to, so that a fault there costs no training.
"""

import hashlib
import json
import os

from components.code import code_hash
from components.component import Component
from components.results import Stamps
from components.shelf import Shelf
from components.store import store_url
from components.upgrade import upgrade
from components.workspace import Workspace
from retiscreen.data.files import Files


@Component
def fingerprint(workspace: Workspace) -> Stamps:
    upgrade(workspace)
    settings, stamps, files = workspace.settings(), Stamps(workspace.results), Files(workspace.root)
    named_files = {"train": settings.train.model.weights_file, "evaluate": settings.evaluate.lesions}
    for url in filter(None, (settings.export_masks.url, store_url(workspace))):
        Shelf.at(url, workspace.root).check()
    stamps.folder.mkdir(parents=True, exist_ok=True)
    for stage, section in settings:
        stamp = {"code": code_hash(f"components.{stage}"), "settings": section.model_dump()}
        if stage in ("promote", "export_masks"):
            stamp["store"] = store_url(workspace)
        if root := named_files.get(stage):
            digest = hashlib.sha256()
            for entry in files.walk(root):
                digest.update(os.fsencode(entry.name + files.digest(entry.location)))
            stamp["files"] = digest.hexdigest()[:20]
        stamps.of(stage).write_text(json.dumps(stamp, indent=1) + "\n")
    return stamps
