"""Giving a workspace from an earlier release the stages and settings that it lacks. The user's own changes stay."""

from ruamel.yaml import YAML

from components.workspace import params
from components.workspace.folder import TEMPLATE, Workspace
from retiscreen.io.atomic import replacing
from retiscreen.progress import log


def upgrade(workspace: Workspace) -> None:
    pipeline, values = (params.read_params(workspace.root / name) for name in ("dvc.yaml", "params.yaml"))
    stages = pipeline["stages"]
    if "promote" in stages:
        return
    stages.insert(
        list(stages).index("export_masks"), "promote", YAML().load(TEMPLATE / "dvc.yaml")["stages"]["promote"]
    )
    stages["export_masks"]["deps"].append("reports/promotion.json")
    if "promote" not in values:
        values["promote"] = YAML().load(params.from_profile("default", {}))["promote"]
    for name, content in (("params.yaml", values), ("dvc.yaml", pipeline)):
        with replacing(workspace.root / name) as scratch:
            scratch.write_text(params.to_yaml(content))
    with (workspace.root / ".gitignore").open("a") as file:
        file.write("\n/store/\n")
    log.warning("Added the promote stage to dvc.yaml and params.yaml: only a champion's masks are published now")
