"""Stamp each stage with what DVC cannot follow: installed code, default settings and files that settings name."""

import hashlib
import json
import os

from components.code import code_hash
from components.component import Component
from components.results import Stamps
from components.workspace import Workspace
from retiscreen.data.files import Files


@Component
def fingerprint(workspace: Workspace) -> Stamps:
    settings, stamps, files = workspace.settings(), Stamps(workspace.results), Files(workspace.root)
    named_files = {"train": settings.train.model.weights_file, "evaluate": settings.evaluate.lesions}
    stamps.folder.mkdir(parents=True, exist_ok=True)
    for stage, section in settings:
        stamp = {"code": code_hash(f"components.{stage}"), "settings": section.model_dump()}
        if root := named_files.get(stage):
            digest = hashlib.sha256()
            for entry in files.walk(root):
                digest.update(os.fsencode(entry.name + files.digest(entry.location)))
            stamp["files"] = digest.hexdigest()[:20]
        stamps.of(stage).write_text(json.dumps(stamp, indent=1) + "\n")
    return stamps
