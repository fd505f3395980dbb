"""The tutorial's commands, given to a shell as they are written."""

import re
from pathlib import Path

from retiscreen.io.tables import read_table
from tests.support import run

TUTORIAL = Path(__file__).parents[2] / "docs/tutorial.md"


def steps():
    """Each command with the lines that are shown below it."""
    for block in re.findall(r"^```console\n(.*?)^```", TUTORIAL.read_text(), re.DOTALL | re.MULTILINE):
        for step in block.replace("\\\n", "").removeprefix("$ ").split("\n$ "):
            command, *shown = step.strip().splitlines()
            yield command, [line for line in shown if line != "..."]


def form(line):
    """Without what differs between machines: figures, versions, the widths of columns and the folder."""
    line = re.sub(r"/\S*/(?=ws\b|retiscreen-demo\b|a workspace\b)", "", line)
    return re.sub(r"[ -]+", " ", re.sub(r"\b[0-9a-f]{16}\b|\d[\d.]*(e-\d+)?", "0", line)).strip()


def test_the_commands_work_and_print_what_is_shown(demo, tmp_path):
    (tmp_path / "retiscreen-demo").symlink_to(demo)
    for command, shown in steps():
        if command == "retiscreen demo":  # which the fixture has run
            printed = (demo.parent / "output.txt").read_text()
        else:
            printed = run("bash", "-ec", f"exec 2>&1; {command}", cwd=tmp_path).stdout
        assert {*map(form, shown)} <= {*map(form, printed.splitlines())}, printed
    patients = read_table(tmp_path / "results/patients.csv").set_index("patient")["decision"]
    assert patients[["synthetic15", "synthetic18", "synthetic19"]].tolist() == ["retake", "refer", "refer"]
    assert "pass" in patients.tolist()
    assert all((tmp_path / page).exists() for page in ("ws/reports/report.html", "results/review.html"))
