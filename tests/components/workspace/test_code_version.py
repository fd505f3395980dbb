import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest

from components.workspace import code_version
from components.workspace.code_version import INERT, module_version, reach
from components.workspace.pipelines import FUNDUS

ROOT = Path(__file__).parents[3]
SCORING = {"calibrate", "evaluate", "promote", "export_masks"}


@pytest.mark.parametrize(
    ("module", "stages"),
    [
        ("retiscreen.models.losses", {"train"}),
        ("retiscreen.training.settings", {"train"}),
        ("retiscreen.evaluation.report", {"evaluate"}),
        ("retiscreen.prediction.job", {"export_masks"}),
        ("retiscreen.models.screener", {"train", *SCORING}),
        ("retiscreen.fundus.rim", {"preprocess", "train", *SCORING}),
        ("timm", {"train", *SCORING}),
    ],
)
def test_a_module_belongs_to_just_the_stages_that_use_it(module, stages):
    assert {stage.name for stage in FUNDUS.stages if module in reach(stage.module)} == stages


@pytest.fixture
def version_after(tmp_path, monkeypatch):
    """The version of a small module in a copy of the source, after an edit to a file there."""
    shutil.copytree(ROOT / "retiscreen", tmp_path / "retiscreen", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(code_version, "_SOURCE", tmp_path)

    def version(name="errors.py", edit=lambda text: text):
        path = tmp_path / "retiscreen" / name
        path.write_text(edit(path.read_text()))
        code_version._read.cache_clear()
        return module_version("retiscreen.evaluation.card")

    yield version
    code_version._read.cache_clear()


def test_it_does_not_depend_on_where_the_code_is_installed(request):
    here = module_version("retiscreen.evaluation.card")
    assert request.getfixturevalue("version_after")() == here


@pytest.mark.parametrize(
    ("name", "edit", "changes"),
    [
        ("errors.py", lambda text: f"{text}\n\n# A comment.\n", False),
        ("errors.py", lambda text: text.replace('"""The', '"""All the'), False),
        ("errors.py", lambda text: f"{text}CHANGED = True\n", True),
        ("io/settings.py", lambda text: text.replace("le=1", "le=2"), True),
        ("evaluation/card.md.jinja", lambda text: f"{text}More.\n", True),
    ],
)
def test_it_changes_with_behaviour_and_not_with_prose(version_after, name, edit, changes):
    assert (version_after() != version_after(name, edit)) is changes


def test_it_changes_with_a_library_that_decides_results(monkeypatch):
    before = module_version("retiscreen.fundus.crop")
    monkeypatch.setattr(code_version, "_feature_release", lambda _: ["0", "0"])
    assert module_version("retiscreen.fundus.crop") != before


def test_a_module_that_is_not_there_is_an_error(version_after):
    with pytest.raises(ModuleNotFoundError):
        module_version("retiscreen.moved")
    with pytest.raises(ModuleNotFoundError, match="retiscreen.gone"):  # noqa: RUF043
        version_after("errors.py", lambda text: f"{text}from retiscreen.gone import name\n")


def test_the_modules_that_count_for_nothing_exist():
    assert all(map(find_spec, INERT))
