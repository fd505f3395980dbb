"""What decides a stage's result and DVC cannot follow: installed code, defaults, and files that settings name."""

import hashlib
import json
import os
from functools import partial
from operator import attrgetter

from components.storage import Storage
from components.workspace.code_version import module_version
from components.workspace.pipeline import Stage
from retiscreen.io.memo import Memo
from retiscreen.io.settings import Section


def stamp_of(stage: Stage, settings: Section, storage: Storage, memo: Memo) -> bytes:
    stamp = {"code": module_version(stage.module), "settings": getattr(settings, stage.name).model_dump()}
    if stage.publishes:
        stamp["places"] = [attrgetter(key)(settings) for key in stage.publishes]
    if roots := [root for key in stage.reads if (root := attrgetter(key)(settings))]:
        stamp["files"] = _digest(roots, storage, memo)
    return f"{json.dumps(stamp, indent=1)}\n".encode()


def _digest(roots: list[str], storage: Storage, memo: Memo) -> str:
    digest = hashlib.sha256()
    for location, name in (entry for root in roots for entry in storage.walk(root)):
        content = memo.get(location, storage.stamp(location), partial(storage.digest, location))
        digest.update(os.fsencode(name + content))
    return digest.hexdigest()[:20]
