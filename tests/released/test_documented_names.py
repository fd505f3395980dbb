"""Every name that a release's docs show to users still resolves, and is still documented."""

import re
from functools import reduce
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name

import pytest
import typer

from components.workspace.pipelines import PIPELINES
from retiscreen_cli.main import app
from tests.support import run

ROOT = Path(__file__).parents[2]
SETTINGS = {name: value for pipeline in PIPELINES for name, value in pipeline.settings()}


RELEASES = {"0.2.0": "366c50e", "0.3.0": "083d744"}


def git(*arguments):
    return run("git", *arguments, cwd=ROOT).stdout


@pytest.fixture(scope="module", params=RELEASES)
def release(request, released):
    return RELEASES[request.param]


@pytest.fixture(scope="module")
def docs(release):
    """The page on development describes the source, which is free to change."""
    pages = [
        name for name in git("ls-tree", "--name-only", release, "README.md", "docs/").split() if name.endswith(".md")
    ]
    return git("show", *(f"{release}:{name}" for name in pages if name != "docs/development.md")).replace("\\\n", " ")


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
    keys = {key for key in keys if not re.search(r"\.(zip|csv|txt|py)\b", key)}
    assert len(keys) > 25
    for section, *names in (key.split(".") for key in keys):
        reduce(getattr, names, SETTINGS[section])


def test_commands_options_and_settings_are_still_in_the_manual(docs):
    manual = "\n".join(path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
    commands = re.findall(r"(?:^|`)retiscreen ((?:oct )?[a-z]+)", docs, re.MULTILINE)
    options = re.findall(r"`(--[a-z-]+)", docs)
    keys = re.findall(rf"`((?:{'|'.join(SETTINGS)})(?:\.[a-z_]+)+)", docs)
    assert {
        name for name in (*(f"retiscreen {command}" for command in commands), *options, *keys) if name not in manual
    } == set()


def test_python_names(docs):
    imports = re.findall(r"from (?!prefect)([\w.]+) import (\w+)", docs)
    mentions = re.findall(r"`(?:files=)?(\w+)\([^`]*` from `([\w.]+)`", docs)
    names = {f"{module}:{name}" for module, name in imports} | {f"{module}:{name}" for name, module in mentions}
    assert len(names) >= 3
    assert all(map(callable, map(resolve_name, names)))
    assert all(map(find_spec, re.findall(r"python -m (benchmarks\.\w+)", docs)))


def test_deployments_make_targets_and_files(docs, release):
    for entrypoint in re.findall(r"entrypoint: (\S+)", git("grep", "entrypoint:", release, "--", "*prefect.yaml")):
        assert resolve_name(entrypoint).name in re.findall(r"(\w+-flow)/", docs)
    makefile = (ROOT / "Makefile").read_text()
    assert all(f"\n{target}:" in makefile for target in re.findall(r"(?:^|`)make (\w+)", docs, re.MULTILINE))
    assert all((ROOT / path).exists() for path in re.findall(r"\b(?:infra|retiscreen)/[\w/]+\.(?:py|yaml)", docs))
