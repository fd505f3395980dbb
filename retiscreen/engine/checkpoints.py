"""Saved training state, in a folder that is named after everything the training depends on."""

import hashlib
import io
import json
import os
import shutil
import time
import zipfile
from pathlib import Path
from typing import Any

import torch

from retiscreen.errors import RetiscreenError
from retiscreen.io.atomic import replacing
from retiscreen.progress import log


def folder_for(root: Path, inputs: dict[str, Any]) -> Path:
    return root / hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:20]


def mark_finished(folder: Path) -> None:
    """Its last state stays, as the stage may yet be killed before it is recorded. So does any unfinished training."""
    (folder / "finished").touch()
    for mark in list(folder.parent.glob("*/finished")):
        if mark.parent != folder:
            shutil.rmtree(mark.parent)


class Checkpoints:
    """The newest two of one loop."""

    def __init__(self, folder: Path, minutes: float) -> None:
        self._folder = folder
        self._seconds = 60 * minutes
        self._last = time.monotonic()

    @property
    def due(self) -> bool:
        return time.monotonic() - self._last >= self._seconds

    def save(self, step: int, state: dict[str, Any]) -> None:
        # torch.save would report a full disk as a fault of its own.
        data = io.BytesIO()
        torch.save(state, data)
        try:
            with replacing(self._folder / f"{step:010}.pt") as scratch, scratch.open("wb") as file:
                file.write(data.getbuffer())
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise RetiscreenError(
                f"a checkpoint could not be saved in {self._folder} ({error.strerror}): "
                "mend that and run again, to go on from the last one"
            ) from None
        for path in self._newest_first()[2:]:
            path.unlink()
        self._last = time.monotonic()

    def newest(self) -> dict[str, Any] | None:
        for path in self._newest_first():
            if _is_whole(path):
                return dict(torch.load(path, "cpu", weights_only=True))
            log.warning("Checkpoint %s is damaged: going back to before it", path)
            path.unlink()
        return None

    def _newest_first(self) -> list[Path]:
        return sorted(self._folder.glob("[0-9]*.pt"), reverse=True)


def _is_whole(path: Path) -> bool:
    """A checkpoint is a zip file, whose checksums torch.load does not look at."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except zipfile.BadZipFile:
        return False
