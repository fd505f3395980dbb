"""Every name that the last release's docs show to users still resolves."""

import re
from functools import reduce
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name

import pytest
import typer

from components.workspace.pipelines import PIPELINES
from retiscreen_cli.main import app

ROOT = Path(__file__).parents[2]
SETTINGS = {name: value for pipeline in PIPELINES for name, value in pipeline.settings()}


@pytest.fixture(scope="module")
def docs(released):
    """The page on development describes the source, which is free to change."""
    pages = [released / "README.md", *(path for path in released.glob("docs/*.md") if path.stem != "development")]
    return "\n".join(path.read_text() for path in pages).replace("\\\n", " ")


def test_commands_and_their_options(docs):
    lines = re.findall(r"(?:^|`|--no-python |-- +)retiscreen\s([a-z][^`#\n]*)", docs, re.MULTILINE)
    assert len(lines) > 30
    for line in lines:
        words, command = line.split(), typer.main.get_command(app)
        while hasattr(command, "commands") and words:
            command = command.commands[words.pop(0)]
        options = {name for parameter in command.params for name in parameter.opts}
        assert set(re.findall(r"(?<![\w-])--[a-z-]+", line)) <= options, line


def test_settings(docs):
    keys = set(re.findall(rf"(?<![\w/.-])((?:{'|'.join(SETTINGS)})(?:\.[a-z_]+)+)", docs))
    keys = {key for key in keys if not re.search(r"\.(zip|csv|py)\b", key)}
    assert len(keys) > 25
    for section, *names in (key.split(".") for key in keys):
        reduce(getattr, names, SETTINGS[section])


def test_python_names(docs):
    imports = re.findall(r"from ([\w.]+) import (\w+)", docs)
    mentions = re.findall(r"`(?:files=)?(\w+)\([^`]*` from `([\w.]+)`", docs)
    names = {f"{module}:{name}" for module, name in imports} | {f"{module}:{name}" for name, module in mentions}
    assert len(names) == 3
    assert all(map(callable, map(resolve_name, names)))
    assert all(map(find_spec, re.findall(r"python -m (benchmarks\.\w+)", docs)))


def test_deployments_make_targets_and_files(docs, released):
    for deployments in released.glob("**/prefect.yaml"):
        for entrypoint in re.findall(r"entrypoint: (\S+)", deployments.read_text()):
            assert resolve_name(entrypoint).name in re.findall(r"(\w+-flow)/", docs)
    makefile = (ROOT / "Makefile").read_text()
    assert all(f"\n{target}:" in makefile for target in re.findall(r"(?:^|`)make (\w+)", docs, re.MULTILINE))
    assert all((ROOT / path).exists() for path in re.findall(r"\b(?:infra|retiscreen)/[\w/]+\.(?:py|yaml)", docs))
