"""params.yaml: reading it, changing it, and writing a new one from a profile."""

import difflib
import io
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML, CommentedMap, YAMLError

from retiscreen.errors import RetiscreenError
from retiscreen.settings import Settings

_PROFILES = Path(__file__).with_name("template") / "profiles.yaml"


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
    yaml.dump(values, text)
    return text.getvalue()


def checked(values: Mapping[str, Any]) -> Settings:
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"]))
        if fault["type"] == "extra_forbidden":
            raise _unknown(key) from None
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


def apply_changes(values: dict[str, Any], changes: Mapping[str, Any]) -> Settings:
    """Set dotted keys in `values`, and check the outcome."""
    for key, value in changes.items():
        if key not in _keys(Settings()):
            raise _unknown(key)
        *sections, name = key.split(".")
        place = values
        for section in sections:
            place = place.setdefault(section, {})
        place[name] = value
    return checked(values)


def from_profile(profile: str, changes: Mapping[str, Any]) -> str:
    """The text of a params.yaml, with a line of documentation beside each setting."""
    profiles = YAML(typ="safe").load(_PROFILES)
    if profile not in profiles:
        raise RetiscreenError(f"there is no profile {profile!r}: choose from {', '.join(profiles)}")
    return to_yaml(_documented(apply_changes({}, {**profiles[profile], **changes})))


def _documented(section: BaseModel) -> CommentedMap:
    values = CommentedMap()
    for name, value in section:
        values[name] = _documented(value) if isinstance(value, BaseModel) else value
        if description := type(section).model_fields[name].description:
            values.yaml_add_eol_comment(description, name, column=32)
    return values


def _keys(section: BaseModel) -> list[str]:
    keys = []
    for name, value in section:
        keys += [f"{name}.{key}" for key in _keys(value)] if isinstance(value, BaseModel) else [name]
    return keys


def _unknown(key: str) -> RetiscreenError:
    near = difflib.get_close_matches(key, _keys(Settings()), n=1)
    return RetiscreenError(f"unknown setting {key}" + (f": did you mean {near[0]}?" if near else ""))
