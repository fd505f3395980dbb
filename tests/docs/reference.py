"""Writes the pages of the reference that are made from the code: `python -m tests.docs.reference`."""

import inspect
import json
from collections import Counter
from pathlib import Path

import typer
from pydantic import BaseModel

from components.workspace.pipelines import FUNDUS, PIPELINES
from retiscreen_cli.main import app

FOLDER = Path(__file__).parents[2] / "docs/reference"
ROOT_COMMAND = typer.main.get_command(app)
MADE = "<!-- Made from the code by `python -m tests.docs.reference`. -->"
COMMANDS = """\
`retiscreen COMMAND --help` says the same. The exit status is 0 when the job is done, also if some photographs could not
be used and were listed. Otherwise the last line gives the cause."""
SETTINGS = """\
A workspace's `params.yaml` has a section for each stage. Edit the file, or give `--set KEY=VALUE` to `init` or `run`,
which saves the change there. Relative paths start at the workspace. The defaults below are those of the `default`
profile, and [the other profiles](#profiles) change a few."""


def table(titles, rows):
    lines = [titles, ["---"] * len(titles), *rows]
    return "\n".join(
        "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in line) + " |" for line in lines
    )


def commands_of(group, name="retiscreen"):
    for own, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands_of(command, f"{name} {own}")
        elif not command.hidden:
            yield f"{name} {own}", command


def written(parameter):
    if parameter.param_type_name == "argument":
        return parameter.metavar or parameter.name.upper()
    return parameter.get_help_record(typer.Context(ROOT_COMMAND))[0]


def described(command):
    for parameter in command.params:
        default = getattr(parameter.default, "value", parameter.default)
        if parameter.help:
            yield f"`{written(parameter)}`", parameter.help + (f" Default: `{default}`." if default else "")


def commands_page():
    commands = dict(commands_of(ROOT_COMMAND))
    uses = Counter(row for command in commands.values() for row in described(command))
    parts = ["# Commands", MADE, COMMANDS]
    for name, command in commands.items():
        usage = (written(own) if own.required else f"[{written(own)}]" for own in command.params)
        parts += [f"## {name}", inspect.cleandoc(command.help), f"`{' '.join([name, *usage])}`"]
        if rows := [row for row in described(command) if uses[row] == 1]:
            parts.append(table(["Option", "Meaning"], rows))
    shared = sorted(row for row, count in uses.items() if count > 1)
    return [*parts, "## Options of several commands", table(["Option", "Meaning"], shared)]


def settings_of(section, prefix=""):
    """Each setting's dotted key, its value and its description."""
    values = section.model_dump(mode="json")
    for name, value in section:
        field = type(section).model_fields[name]
        if isinstance(value, BaseModel) and not field.description:
            yield from settings_of(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", values[name], field.description or ""


def shown(value):
    if isinstance(value, dict):
        return "See `params.yaml`"
    return "" if value is None else f"`{value if isinstance(value, str) else json.dumps(value).removesuffix('.0')}`"


def settings_page():
    parts = ["# Settings", MADE, SETTINGS]
    for pipeline in PIPELINES:
        rows = [(f"`{key}`", shown(value), meaning) for key, value, meaning in settings_of(pipeline.settings())]
        parts += [f"## For {pipeline.name}", table(["Setting", "Default", "Meaning"], rows)]
    profiles = {
        name: {key: shown(value) for key, value, _ in settings_of(FUNDUS.settings.model_validate(changes))}
        for name, changes in FUNDUS.profiles.items()
    }
    rows = [(f"`{key}`", *(own[key] for own in profiles.values())) for key in profiles["default"]]
    differing = [row for row in rows if len(set(row[1:])) > 1]
    return [*parts, "## Profiles", table(["Setting", *(f"`{name}`" for name in profiles)], differing)]


def pages():
    made = {"commands.md": commands_page(), "settings.md": settings_page()}
    return {FOLDER / name: "\n\n".join(parts) + "\n" for name, parts in made.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
