"""A workspace: a folder with params.yaml, dvc.yaml and prefect.yaml."""

import logging
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from components.workspace import params
from retiscreen.errors import RetiscreenError
from retiscreen.io.atomic import replacing
from retiscreen.io.settings import Section
from retiscreen.oct.settings import OctSettings
from retiscreen.settings import Settings

TEMPLATE = Path(__file__).with_name("template")
_COPIED = {
    "dvc.yaml": "dvc.yaml",
    "prefect.yaml": "prefect.yaml",
    "gitignore": ".gitignore",
    "dvc.config": ".dvc/config",
}
# A workspace writes these, so they must not be the user's.
_OWN = ["params.yaml", "dvc.yaml", "prefect.yaml", ".dvc", "training", "model", "reports", "masks", "arms", "store"]
_OWN += [f"data/{name}" for name in ("stamps", "images.csv", "splits.csv", "crops", "set_aside", "scans")]


@dataclass(frozen=True)
class Workspace:
    root: Path
    """Relative paths in the settings start here."""
    results: Path
    """Where components write: the root, or a folder below it for one arm of a comparison."""

    @classmethod
    def open(cls, folder: Path | str, kind: type[Section] | None = None) -> Self:
        """With `kind`, it must hold valid settings of that pipeline."""
        root = Path(folder).resolve()
        if not (root / "params.yaml").is_file():
            raise RetiscreenError(f"{folder} is not a workspace (no params.yaml): make one with `retiscreen init`")
        workspace = cls(root, root)
        if kind:
            workspace.checked(kind)
        return workspace

    @classmethod
    def create(cls, folder: Path, profile: str, changes: Mapping[str, Any]) -> Self:
        """A new workspace, which is also a git and a DVC repository."""
        from dvc.repo import Repo
        from scmrepo.git import Git

        text = params.from_profile(profile, changes)
        root = folder.resolve()
        if taken := [name for name in _OWN if (root / name).exists()]:
            raise RetiscreenError(f"{folder} already holds {taken[0]}: choose another folder")
        root.mkdir(parents=True, exist_ok=True)
        if not (root / ".git").exists():
            Git.init(str(root)).close()
        quieten_dvc()
        Repo.init(str(root)).close()
        for source, target in _COPIED.items():
            own = TEMPLATE / profile / source
            with (own if own.exists() else TEMPLATE / source).open() as template, (root / target).open("a") as file:
                shutil.copyfileobj(template, file)
        (root / "params.yaml").write_text(text)
        return cls(root, root)

    @property
    def scratch(self) -> Path:
        """For what can be deleted at the cost of time alone."""
        return self.root / ".retiscreen"

    @property
    def checkpoints(self) -> Path:
        return self.results / self.scratch.name / "checkpoints"

    def settings(self) -> Settings:
        return self.checked(Settings)

    def any_settings(self) -> Settings | OctSettings:
        return self.checked(params.kind_of(params.read_params(self.root / "params.yaml")))

    def checked(self, kind: type[params.S]) -> params.S:
        values = params.read_params(self.root / "params.yaml")
        if (own := params.kind_of(values)) is not kind:
            other = "OCT: use `retiscreen oct`" if own is OctSettings else "fundus photographs, not OCT"
            raise RetiscreenError(f"{self.root} is a workspace for {other}")
        return params.checked(values, kind)

    def stages(self) -> list[str]:
        return list(params.read_params(self.root / "dvc.yaml")["stages"])

    def change(self, changes: Mapping[str, Any]) -> None:
        """Save settings to params.yaml, keeping its comments. Nothing is saved unless all are valid."""
        values = params.read_params(self.root / "params.yaml")
        params.apply_changes(values, changes, params.kind_of(values))
        if changes:
            with self.locked(), replacing(self.root / "params.yaml") as scratch:
                scratch.write_text(params.to_yaml(values))

    @contextmanager
    def locked(self) -> Iterator[None]:
        with self.holding("lock"):
            # A run that died may have left a borrower. One that waits is shut out, and one at work is respected.
            (self.scratch / "loan").unlink(missing_ok=True)
            with self.holding("loan.lock"):
                pass
            yield

    def lend(self) -> str:
        """For the holder of the lock: the ticket with which one other process may work here."""
        (self.scratch / "loan").write_text(ticket := uuid.uuid4().hex)
        return ticket

    @contextmanager
    def borrowed(self, ticket: str) -> Iterator[None]:
        with self.holding("loan.lock"):
            if not (loan := self.scratch / "loan").exists() or loan.read_text() != ticket:
                raise RetiscreenError(f"the run that asked for this one is no longer at work in {self.root}")
            yield

    @contextmanager
    def holding(self, name: str) -> Iterator[None]:
        self.scratch.mkdir(exist_ok=True)
        try:
            held = FileLock(self.scratch / name).acquire(blocking=False)
        except Timeout:
            raise RetiscreenError(f"another run is at work in {self.root}: wait for it to end") from None
        with held:
            yield


def quieten_dvc() -> None:
    """Call it after importing DVC, which sets its own level."""
    logging.getLogger("dvc").setLevel(logging.WARNING)


def place_from(workspace: Path, given: str, must_exist: bool = True) -> str:
    """A path from the command line as a setting: relative if it is inside the workspace, so that both can move."""
    if "://" in given:
        return given
    path, root = Path(os.path.abspath(os.path.expanduser(given))), Path(os.path.abspath(workspace))
    if must_exist and not path.exists():
        raise RetiscreenError(f"{given} does not exist")
    return str(path.relative_to(root) if path.is_relative_to(root) else path)
