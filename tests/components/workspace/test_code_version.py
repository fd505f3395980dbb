import shutil
import sys
from importlib import import_module
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from components.workspace.code_version import reach
from components.workspace.results import Result
from retiscreen.settings import Settings
from tests.support import run

ROOT = Path(__file__).parents[3]
STAGES = list(Settings.model_fields)


@pytest.mark.parametrize(
    ("file", "stages"),
    [
        ("retiscreen/models/losses.py", {"train"}),
        ("retiscreen/evaluation/report.html.jinja", {"evaluate", "promote", "export_masks"}),
        ("retiscreen/prediction/output.py", {"export_masks"}),
        ("retiscreen/models/outliner.py", {"train", "calibrate", "evaluate", "promote", "export_masks"}),
        ("retiscreen/fundus/rim.py", {"preprocess", "train", "calibrate", "evaluate", "promote", "export_masks"}),
    ],
)
def test_a_file_belongs_to_just_the_stages_that_use_it(file, stages):
    assert {stage for stage in STAGES if ROOT / file in reach(f"components.{stage}")} == stages


def test_the_hash_follows_the_code_and_not_where_it_is_installed(tmp_path):
    for package in ("components", "retiscreen"):
        shutil.copytree(ROOT / package, tmp_path / package)
    script = "from components.workspace.code_version import module_version as h\n"
    script += "print(h('components.split'), h('components.train'))"
    here, copied = (run(sys.executable, "-c", script, cwd=folder).stdout.split() for folder in (ROOT, tmp_path))
    with (tmp_path / "retiscreen/models/losses.py").open("a") as file:
        file.write("CHANGED = True\n")
    changed = run(sys.executable, "-c", script, cwd=tmp_path).stdout.split()
    assert here == copied
    assert [old == new for old, new in zip(copied, changed, strict=True)] == [True, False]


@pytest.mark.parametrize("name", STAGES)
def test_dvc_yaml_declares_what_each_component_takes(name):
    stages = YAML(typ="safe").load(ROOT / "dvc.yaml")["stages"]
    components = {stage: getattr(import_module(f"components.{stage}"), stage) for stage in STAGES}
    taken = {kind for kind in components[name].inputs.values() if issubclass(kind, Result)}
    makers = {
        components[stage].result
        for stage in STAGES
        for out in stages[stage]["outs"]
        if (out if isinstance(out, str) else next(iter(out))) in stages[name]["deps"]
    }
    assert makers == taken
    assert stages[name]["params"] == [name]
    assert f"data/stamps/{name}.json" in stages[name]["deps"]
