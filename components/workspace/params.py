"""params.yaml: reading it, changing it, and writing a new one from a profile."""

import difflib
import io
from collections.abc import Iterable, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML, CommentedMap, CommentedSeq, YAMLError

from retiscreen.errors import RetiscreenError
from retiscreen.io.settings import Section
from retiscreen.oct.settings import OctSettings
from retiscreen.profiles import PROFILES
from retiscreen.settings import Settings

S = TypeVar("S", bound=Section)
OCT = "oct"
"""The profile of an OCT workspace."""


def read_params(path: Path) -> CommentedMap:
    try:
        values = YAML().load(path)
    except YAMLError as error:
        raise RetiscreenError(f"{path.name} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(values, CommentedMap):
        raise RetiscreenError(f"{path.name} holds no settings")
    return values


def to_yaml(values: CommentedMap) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.width = 4096
    yaml.indent(sequence=4, offset=2)
    yaml.dump(values, text)
    return text.getvalue()


def kind_of(values: Mapping[str, Any]) -> type[Settings] | type[OctSettings]:
    return OctSettings if values.keys() & OctSettings.model_fields.keys() else Settings


def checked(values: Mapping[str, Any], kind: type[S]) -> S:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"]))
        if fault["type"] == "extra_forbidden":
            raise _unknown(key, kind) from None
        why = fault["msg"].removeprefix("Value error, ")
        raise RetiscreenError(f"bad setting {key} = {fault['input']!r}: {why}") from None


def parse_changes(assignments: Iterable[str]) -> dict[str, Any]:
    """`KEY=VALUE` texts, with each value read as YAML."""
    changes = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise RetiscreenError(f"{assignment!r} is not KEY=VALUE")
        try:
            changes[key.strip()] = YAML(typ="safe").load(text)
        except YAMLError:
            raise RetiscreenError(f"bad setting {key} = {text!r}: not a YAML value") from None
    return changes


def apply_changes(values: dict[str, Any], changes: Mapping[str, Any], kind: type[S]) -> S:
    """Set dotted keys in `values`, and check the outcome."""
    for key, value in changes.items():
        if key not in _keys(kind()):
            raise _unknown(key, kind)
        *sections, name = key.split(".")
        place = values
        for section in sections:
            place = place.setdefault(section, {})
        place[name] = value
    return checked(values, kind)


def from_profile(profile: str, changes: Mapping[str, Any]) -> str:
    """The text of a params.yaml, with a line of documentation beside each setting."""
    if profile == OCT:
        return to_yaml(_documented(apply_changes({}, changes, OctSettings)))
    if profile not in PROFILES:
        raise RetiscreenError(f"there is no profile {profile!r}: choose from {', '.join(PROFILES)}")
    return to_yaml(_documented(apply_changes({"train": deepcopy(PROFILES[profile])}, changes, Settings)))


def _documented(section: BaseModel) -> CommentedMap:
    values = CommentedMap()
    for name, value in section:
        values[name] = _documented(value) if isinstance(value, BaseModel) else value
        if isinstance(value, float) and value.is_integer():
            values[name] = int(value)
        if isinstance(value, list):
            values[name] = _in_one_line(value)
        if isinstance(value, dict):
            values[name] = CommentedMap({key: _in_one_line(items) for key, items in value.items()})
        if description := type(section).model_fields[name].description:
            values.yaml_add_eol_comment(description, name, column=32)
    return values


def _in_one_line(items: list[Any]) -> CommentedSeq:
    sequence = CommentedSeq(items)
    sequence.fa.set_flow_style()
    return sequence


def _keys(section: BaseModel) -> list[str]:
    keys = []
    for name, value in section:
        keys += [f"{name}.{key}" for key in _keys(value)] if isinstance(value, BaseModel) else [name]
    return keys


def _unknown(key: str, kind: type[Section]) -> RetiscreenError:
    near = difflib.get_close_matches(key, _keys(kind()), n=1)
    return RetiscreenError(f"unknown setting {key}" + (f": did you mean {near[0]}?" if near else ""))
