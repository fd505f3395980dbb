"""A workspace: a folder with params.yaml, dvc.yaml and prefect.yaml."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any, Self

from components.storage.destination import destination_at
from components.storage.registry import ModelRegistry
from components.workspace import dvc, params, templates
from components.workspace.locks import Locks
from components.workspace.pipeline import Pipeline, S
from components.workspace.pipelines import FUNDUS, PIPELINES
from retiscreen.errors import RetiscreenError
from retiscreen.io.destination import Destination


@dataclass(frozen=True)
class Workspace:
    root: Path
    """Relative paths in the settings start here."""
    results: Path
    """Where stages write: the root, or a folder below it for one variant of a comparison."""

    @classmethod
    def open(cls, folder: Path | str, pipeline: Pipeline[Any] | None = None) -> Self:
        """With `pipeline`, it must hold valid settings of that one."""
        root = Path(folder).resolve()
        if not cls.is_at(root):
            raise RetiscreenError(f"{folder} is not a workspace (no params.yaml): make one with `retiscreen init`")
        workspace = cls(root, root)
        if pipeline:
            workspace.settings(pipeline)
        return workspace

    @staticmethod
    def is_at(folder: Path) -> bool:
        return (folder / params.FILE).is_file()

    @classmethod
    def create(cls, folder: Path, profile: str, changes: Mapping[str, Any]) -> Self:
        """A new workspace, which is also a git and a DVC repository."""
        pipeline = next((pipeline for pipeline in PIPELINES if profile in pipeline.profiles), None)
        if pipeline is None:
            raise RetiscreenError(f"there is no profile {profile!r}: choose from {', '.join(FUNDUS.profiles)}")
        settings = params.from_profile(pipeline, profile, changes)
        root = folder.resolve()
        if taken := [name for name in templates.reserved_names(pipeline) if os.path.lexists(root / name)]:
            raise RetiscreenError(f"{folder} already holds {taken[0]}: choose another folder")
        root.mkdir(parents=True, exist_ok=True)
        templates.ignore_in_git(root, pipeline)
        is_new_to_git = not (root / ".git").exists()
        dvc.init(root)
        params.write_yaml(templates.dvc_yaml(pipeline), root / templates.DVC_YAML)
        (root / templates.PREFECT_YAML).write_bytes(templates.deployments(pipeline).read_bytes())
        params.write_yaml(settings, root / params.FILE)
        if is_new_to_git:
            dvc.commit_first(root, [params.FILE, templates.DVC_YAML, templates.PREFECT_YAML, templates.GITIGNORE])
        return cls(root, root)

    @cached_property
    def pipeline(self) -> Pipeline[Any]:
        sections = params.read_values(self.root / params.FILE).keys()
        return next((own for own in PIPELINES if sections & own.settings.model_fields.keys()), FUNDUS)

    @property
    def scratch(self) -> Path:
        """For what can be deleted at the cost of time alone."""
        return self.root / templates.SCRATCH

    @property
    def checkpoints(self) -> Path:
        return self.results / templates.SCRATCH / "checkpoints"

    @property
    def locks(self) -> Locks:
        return Locks(self.scratch)

    def settings(self, pipeline: Pipeline[S]) -> S:
        if pipeline is not self.pipeline:
            raise RetiscreenError(
                f"{self.root} is a workspace for {self.pipeline.name}: use `{self.pipeline.commands}`"
            )
        return params.checked(params.read_values(self.root / params.FILE), pipeline.settings)

    def setting(self, key: str) -> Any:
        return attrgetter(key)(self.settings(self.pipeline))

    def place(self, url: str) -> Destination:
        return destination_at(url, self.root)

    def registry(self) -> ModelRegistry:
        return ModelRegistry(self.place(self.setting("store")))

    def change(self, changes: Mapping[str, Any]) -> None:
        """Save settings to params.yaml, keeping its comments. Nothing is saved unless all are valid."""
        values = params.read_yaml(self.root / params.FILE)
        params.apply_changes(values, changes, self.pipeline.settings)
        if changes:
            with self.locks.run():
                params.write_yaml(values, self.root / params.FILE)


def place_from(workspace: Path, given: str, must_exist: bool = True) -> str:
    """A path from the command line as a setting: relative if it is inside the workspace, so that both can move."""
    if "://" in given:
        return given
    path = Path(os.path.abspath(os.path.expanduser(given)))
    root = Path(os.path.abspath(workspace))
    if must_exist and not path.exists():
        raise RetiscreenError(f"{given} does not exist")
    return str(path.relative_to(root) if path.is_relative_to(root) else path)
