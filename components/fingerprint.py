"""Stamp each stage with what DVC cannot follow: installed code, default settings and files that settings name.

It also tries the places that the run will publish to, so that a fault there costs no training.
"""

import hashlib
import json
import os
from functools import partial

from components.storage import Storage
from components.storage.destination import Destination
from components.workspace.code_version import module_version
from components.workspace.folder import Workspace
from components.workspace.migration import upgrade
from components.workspace.results import Stamps
from components.workspace.stage import Component
from retiscreen.io.memo import Memo
from retiscreen.oct.settings import OctSettings


@Component
def fingerprint(workspace: Workspace) -> Stamps:
    settings, stamps = workspace.any_settings(), Stamps(workspace.results)
    storage, memo = Storage(workspace.root), Memo(workspace.scratch / "named.json")
    if isinstance(settings, OctSettings):
        inputs = settings.oct_prepare
        reads = {"oct_prepare": [inputs.volumes, inputs.reports, inputs.table, inputs.masks]}
        writes = {"oct_export": [settings.oct_export.url]}
    else:
        upgrade(workspace)
        reads = {"train": [settings.train.model.weights_file], "evaluate": [settings.evaluate.lesions]}
        writes = {"promote": [settings.store], "export_masks": [settings.export_masks.url, settings.store]}
    for url in dict.fromkeys(url for urls in writes.values() for url in urls if url):
        Destination.at(url, workspace.root).check()

    stamps.folder.mkdir(parents=True, exist_ok=True)
    for stage, section in settings:
        stamp = {"code": module_version(f"components.{stage}"), "settings": section.model_dump()}
        if stage in writes:
            stamp["places"] = writes[stage]
        if roots := [root for root in reads.get(stage, ()) if root]:
            digest = hashlib.sha256()
            for name, location in ((entry.name, entry.location) for root in roots for entry in storage.walk(root)):
                digest.update(
                    os.fsencode(name + memo.get(location, storage.stamp(location), partial(storage.digest, location)))
                )
            stamp["files"] = digest.hexdigest()[:20]
        stamps.of(stage).write_text(json.dumps(stamp, indent=1) + "\n")
    memo.save()
    return stamps
