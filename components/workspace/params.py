"""params.yaml: reading it, changing it, and writing a new one from a profile."""

import difflib
from collections.abc import Iterable, Mapping
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML, CommentedMap, CommentedSeq, YAMLError

from components.workspace.pipeline import Pipeline, S
from retiscreen.errors import RetiscreenError
from retiscreen.io.atomic import replacing
from retiscreen.io.settings import Section

FILE = "params.yaml"
_COMMENT_COLUMN = 32


def read_values(path: Path) -> dict[str, Any]:
    """Not to be changed. A run asks for its settings dozens of times, so the same text is parsed once."""
    return _parsed_once(path.read_bytes(), path.name)


def read_yaml(path: Path) -> CommentedMap:
    return _parsed(path.read_bytes(), path.name)


def _parsed(text: bytes, name: str) -> CommentedMap:
    yaml = YAML()
    yaml.preserve_quotes = True
    try:
        values = yaml.load(text)
    except YAMLError as error:
        raise RetiscreenError(f"{name} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(values, CommentedMap):
        raise RetiscreenError(f"{name} holds no settings")
    return values


_parsed_once = lru_cache(maxsize=4)(_parsed)


def write_yaml(values: CommentedMap, path: Path) -> None:
    yaml = YAML()
    yaml.width = 4096
    yaml.indent(sequence=4, offset=2)
    with replacing(path.resolve()) as scratch:
        yaml.dump(values, scratch)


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


def from_profile(pipeline: Pipeline[Any], profile: str, changes: Mapping[str, Any]) -> CommentedMap:
    settings = apply_changes(deepcopy(dict(pipeline.profiles[profile])), changes, pipeline.settings)
    return document(settings, CommentedMap())


def document(section: BaseModel, values: CommentedMap) -> CommentedMap:
    """Add each setting that `values` lacks, with a line of documentation beside it."""
    for name, value in section:
        if isinstance(value, BaseModel):
            document(value, values.setdefault(name, CommentedMap()))
        elif name not in values:
            values[name] = _as_yaml(value)
            if description := type(section).model_fields[name].description:
                values.yaml_add_eol_comment(description, name, column=_COMMENT_COLUMN)
    return values


def _as_yaml(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(exclude_defaults=True)
    if isinstance(value, list):
        items = list(map(_as_yaml, value))
        return items if any(isinstance(item, dict) for item in items) else in_one_line(items)
    if isinstance(value, dict):
        return CommentedMap({key: _as_yaml(item) for key, item in value.items()})
    return int(value) if isinstance(value, float) and value.is_integer() else value


def in_one_line(items: list[Any]) -> CommentedSeq:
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
