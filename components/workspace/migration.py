"""Bringing a workspace from any earlier release up to date. The user's own edits stay."""

from typing import Any

from ruamel.yaml import YAML, CommentedMap

from components.workspace import params, templates
from components.workspace.folder import Workspace
from components.workspace.pipeline import Pipeline
from retiscreen.errors import RetiscreenError
from retiscreen.progress import log

_OUTPUT_LISTS = ("outs", "metrics", "plots")


def is_current(workspace: Workspace) -> bool:
    first = workspace.pipeline.stages[0].name
    stages = params.read_yaml(workspace.root / templates.DVC_YAML).get("stages", {})
    if first not in stages:
        raise RetiscreenError(f"{templates.DVC_YAML} lacks the stage {first}, which every run needs")
    found = stages[first].get("meta", {}).get("format", 1)
    if found > templates.FORMAT:
        raise RetiscreenError(f"{workspace.root} has format {found}, newer than this release's: upgrade Retiscreen")
    return bool(found == templates.FORMAT)


def migrate(workspace: Workspace) -> list[str]:
    """For the holder of the workspace's lock. Returns the stages that it had to add."""
    if is_current(workspace):
        return []
    pipeline = workspace.pipeline
    graph = params.read_yaml(workspace.root / templates.DVC_YAML)
    added = _update_stages(graph["stages"], pipeline)
    _update_settings(workspace)
    templates.ignore_in_git(workspace.root, pipeline)
    if added:  # They came with deployments. Any that a later workspace lacks, its user took out.
        _update_deployments(workspace)
    # Last, so that a migration that is killed is made again.
    graph["stages"][pipeline.stages[0].name].setdefault("meta", {})["format"] = templates.FORMAT
    params.write_yaml(graph, workspace.root / templates.DVC_YAML)
    log.warning("Brought the workspace's own files up to date for this release, keeping your edits")
    return added


def _update_stages(stages: CommentedMap, pipeline: Pipeline[Any]) -> list[str]:
    """A stage is added only if one that is there needs it: the user may have taken out the last ones."""
    current = templates.dvc_yaml(pipeline)["stages"]
    added = []
    for stage in reversed(pipeline.stages):
        users = [s.name for s in pipeline.stages if s.name in stages and any(o.owner is stage.result for o in s.needs)]
        if stage.name in stages:
            _update_stage(stages[stage.name], current[stage.name])
        elif users:
            stages.insert(list(stages).index(users[0]), stage.name, current[stage.name])
            added.append(stage.name)
    return added


def _update_stage(own: dict[str, Any], current: dict[str, Any]) -> None:
    for path in current.get("deps", ()):
        if path not in own.setdefault("deps", []):
            own["deps"].append(path)
    for kind in _OUTPUT_LISTS:
        for out in current.get(kind, ()):
            if not _make_persistent(own, next(iter(out))):
                own.setdefault(kind, []).append(out)
    # Earlier releases had `dvc metrics show` print the whole of metrics.json.
    for out in [out for out in own.get("metrics", ()) if out in current.get("outs", ())]:
        own["metrics"].remove(out)
        own["outs"].append(out)


def _make_persistent(stage: dict[str, Any], path: str) -> bool:
    """Returns whether the stage has that output."""
    for outs in (stage.get(kind, []) for kind in _OUTPUT_LISTS):
        for at, out in enumerate(outs):
            if out == path:
                outs[at] = {path: {"persist": True}}
                return True
            if isinstance(out, dict) and path in out:
                out[path]["persist"] = True
                return True
    return False


def _update_settings(workspace: Workspace) -> None:
    values = params.read_yaml(workspace.root / params.FILE)
    if values.get("train", {}).get("model", {}).get("maps") == "paper":
        # The paper has no such augmentation.
        values["train"].setdefault("any_camera", False)
        values["train"].setdefault("drawn", 0)
    params.document(workspace.settings(workspace.pipeline), values)
    params.write_yaml(values, workspace.root / params.FILE)


def _update_deployments(workspace: Workspace) -> None:
    path = workspace.root / templates.PREFECT_YAML
    if not path.exists():
        return
    values = params.read_yaml(path)
    present = {(own.get("entrypoint"), own.get("name")) for own in values["deployments"]}
    for deployment in YAML(typ="safe").load(templates.deployments(workspace.pipeline))["deployments"]:
        if (deployment["entrypoint"], deployment["name"]) not in present:
            values["deployments"].append(deployment)
    params.write_yaml(values, path)
