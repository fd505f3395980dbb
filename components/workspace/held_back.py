"""Keeping a run's figures in the workspace while they describe only a few patients.

The record of that is a block of .gitignore, so it holds for the user's own `git add` too, and travels with a clone.
"""

from pathlib import Path

from components.workspace.folder import Workspace
from components.workspace.templates import GITIGNORE
from retiscreen.io.atomic import replacing
from retiscreen.progress import log
from retiscreen.reporting.disclosure import MIN_PATIENTS

WHY = f"The figures stay out of git and Prefect, since the validation or test split has under {MIN_PATIENTS} patients."
_FIRST_LINE = f"# {WHY}\n".encode()
_LAST_LINE = b"# Retiscreen removes these lines when both are large enough.\n"


def hold_back_figures(workspace: Workspace, are_few: bool) -> None:
    """Or let them out again."""
    path = (workspace.root / GITIGNORE).resolve()
    written = _read(path)
    before, _, rest = written.partition(_FIRST_LINE)
    text = before + (rest.partition(_LAST_LINE)[2] if _LAST_LINE in rest else rest)
    if are_few:
        rules = "".join(f"/{out.path}\n" for out in workspace.pipeline.outs() if out.git).encode()
        # Last, since git obeys the last rule that fits.
        text = b"".join([text, b"" if text.endswith(b"\n") else b"\n", _FIRST_LINE, rules, _LAST_LINE])
    if are_few and _FIRST_LINE not in written:
        log.warning(WHY)
    if text != written:
        with replacing(path) as scratch:
            scratch.write_bytes(text)


def is_held_back(root: Path) -> bool:
    return WHY.encode() in _read(root / GITIGNORE)


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""
