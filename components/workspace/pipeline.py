"""A pipeline as a value: its settings, its stages and their outputs. dvc.yaml and every runner are made from it."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, overload

from retiscreen.io.bundle import ModelDescription
from retiscreen.io.settings import Section

if TYPE_CHECKING:
    from components.workspace.folder import Workspace

S = TypeVar("S", bound=Section)
Check = Callable[["Workspace"], str]
"""Says what it found, or raises `RetiscreenError` with the fault and its remedy."""


class Placement(Enum):
    """What the first stage is told of where training will run."""

    HERE = auto()
    ELSEWHERE = auto()
    UNKNOWN = auto()
    """DVC does not say which stages it was asked for, and under Kubeflow each has a pod of its own."""


@dataclass(frozen=True)
class Result:
    """What a stage hands to the next: a typed handle on its files. A subclass names each with an `Out`."""

    root: Path
    fresh: bool = True
    """False if the stage was skipped."""

    @classmethod
    def outs(cls) -> list["Out"]:
        return [value for value in vars(cls).values() if isinstance(value, Out)]


@dataclass(eq=False)
class Out:
    """A file or folder that a stage writes. Read from a `Result`, it gives its path."""

    path: str
    begins: str | Mapping[str, str] = ""
    """A pattern for how the file begins. For a folder: such patterns, by a pattern for each file's name."""
    cache: bool = True
    """Whether DVC keeps a copy."""
    git: bool = False
    """Whether it is pushed to git, and so must have passed `retiscreen.reporting.disclosure`."""
    metrics: bool = False
    incremental: bool = False
    """The stage builds on what is there, so it is not cleared first."""
    owner: type[Result] = field(init=False)

    def __set_name__(self, owner: type[Result], name: str) -> None:
        self.owner = owner

    @overload
    def __get__(self, result: None, owner: type) -> Self: ...

    @overload
    def __get__(self, result: Result, owner: type) -> Path: ...

    def __get__(self, result: Result | None, owner: type) -> Self | Path:
        return self if result is None else result.root / self.path

    def beginning_of(self, name: str) -> str | None:
        """The pattern for the file at this path in the workspace, or None if the stage writes no such file."""
        if isinstance(self.begins, str):
            return self.begins if name == self.path else None
        within = name.removeprefix(f"{self.path}/")
        return next((begins for names, begins in self.begins.items() if re.fullmatch(names, within)), None)


@dataclass(frozen=True)
class Stage:
    name: str
    """Also that of its function, and of its section in params.yaml."""
    module: str
    result: type[Result]
    needs: tuple[Out, ...] = ()
    always: bool = False
    """It looks at what lies outside the workspace, so it is never skipped."""
    reads: tuple[str, ...] = ()
    """Settings that name files whose content decides its result."""
    inputs: Mapping[str, Check] = field(default_factory=dict)
    """Checks for `retiscreen doctor`, of what the stage itself looks for as it begins."""
    publishes: tuple[str, ...] = ()
    """Settings that name places that it writes to."""
    places: Mapping[str, Check] = field(default_factory=dict)
    """Checks of those places, made before any stage runs."""
    preflight: Callable[["Workspace"], None] | None = None
    """Then makes the stage due again, if they are no longer as it left them."""
    machine: Mapping[str, Check] = field(default_factory=dict)
    """Checks of the machine that will run it, made before any stage runs if it is due."""
    quotes_tables: bool = False
    """Its messages may hold cells of the user's tables, so they stay in the workspace."""


@dataclass(frozen=True)
class Pipeline(Generic[S]):
    name: str
    commands: str
    """How its commands begin."""
    settings: type[S]
    """Their `store` names the model store."""
    bundles: str
    """`module:class` of what describes its models. It is imported when needed, since it takes seconds."""
    profiles: Mapping[str, Mapping[str, Any]]
    """How each differs from the default settings."""
    stages: tuple[Stage, ...]
    flow: str
    """`module:function`"""
    deployments: str
    """Its prefect.yaml in the template folder."""
    plots: Mapping[str, Mapping[str, Any] | None] = field(default_factory=dict)
    folders: tuple[str, ...] = ()
    """What commands write in the workspace besides the stages' outputs."""
    store_since: int | None = None
    """The first format of workspace with a model store, if earlier ones put each model to use as it was trained."""

    @property
    def description(self) -> type[ModelDescription]:
        kind: type[ModelDescription] = resolve_name(self.bundles)
        return kind

    def stage(self, name: str) -> Stage:
        return {stage.name: stage for stage in self.stages}[name]

    def maker_of(self, result: type[Result]) -> Stage:
        return {stage.result: stage for stage in self.stages}[result]

    def outs(self) -> list[Out]:
        return [out for stage in self.stages for out in stage.result.outs()]
