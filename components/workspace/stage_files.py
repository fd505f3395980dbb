"""A stage's files in the workspace, which it may replace only while they are as it wrote them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from components.workspace import dvc
from components.workspace.folder import Workspace
from components.workspace.pipeline import Out, Stage
from components.workspace.results import NAMED_BY_CONTENT
from components.workspace.templates import SCRATCH
from retiscreen.io.destination import Folder
from retiscreen.io.output import Output

_BEGINNING = 4096  # bytes


class StageFiles:
    """While a stage is at work it has no journal. If it is killed, its files are known by their names and form."""

    def __init__(self, workspace: Workspace, stage: Stage) -> None:
        self._workspace = workspace
        self._stage = stage
        self._folder = Folder(workspace.results)
        journal = f"{SCRATCH}/journals/{stage.name}"
        self._output = Output(self._folder, stage.name, lambda _: self._in_form(), journal)

    def check(self) -> None:
        """Stop if its outputs hold anything else. DVC would take that for the stage's, and push it."""
        foreign = self._output.foreign(self._present())
        restored = [name for name in self._in_form() if name in foreign] if foreign else []
        if restored and self._workspace.results == self._workspace.root:
            # `dvc pull` and `dvc checkout` bring files that the stage wrote elsewhere, or earlier.
            recorded = dvc.outputs_as_recorded(self._workspace.root, self._stage.name)
            restored = [name for name in restored if any(PurePosixPath(name).is_relative_to(out) for out in recorded)]
            self._output.adopt(restored)
            foreign = [name for name in foreign if name not in restored]
        self._output.refuse(foreign)

    @contextmanager
    def rewriting(self) -> Iterator[None]:
        self.check()
        for out in self._stage.result.outs():
            if not out.incremental:
                self._clear(out)
        self._output.journal.erase()
        try:
            yield
        finally:
            self._output.adopt(self._in_form())

    def _clear(self, out: Out) -> None:
        top = self._workspace.results / out.path
        for name in self._files_of(out):
            self._folder.delete(name)
        for scratch in top.rglob(".*.partial"):
            scratch.unlink()
        for folder in [*sorted(top.rglob("*"), reverse=True), top]:
            with suppress(OSError):  # it holds a hidden file, such as a file manager leaves
                folder.rmdir()

    def _present(self) -> list[str]:
        return [name for out in self._stage.result.outs() for name in self._files_of(out)]

    def _in_form(self) -> list[str]:
        outs = self._stage.result.outs()
        return [name for out in outs for name in self._files_of(out) if self._has_form(out, name)]

    def _files_of(self, out: Out) -> list[str]:
        if not (self._workspace.results / out.path).is_dir():
            return list(self._folder.existing([out.path]))
        names = self._folder.sizes(out.path)
        return [f"{out.path}/{name}" for name in names if not re.fullmatch(NAMED_BY_CONTENT, name)]

    def _has_form(self, out: Out, name: str) -> bool:
        pattern = out.beginning_of(name)
        path: Path = self._workspace.results / name
        if pattern is None or not path.is_file():
            return False
        with path.open("rb") as file:
            return re.match(pattern.encode(), file.read(_BEGINNING), re.DOTALL) is not None
