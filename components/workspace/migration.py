"""Bringing a workspace from any earlier release up to date. The user's own edits stay."""

from typing import Any

from ruamel.yaml import YAML, CommentedMap

from components.workspace import params, templates
from components.workspace.folder import Workspace
from components.workspace.pipeline import Pipeline, Stage
from components.workspace.results import Model, Promotion
from retiscreen.errors import RetiscreenError
from retiscreen.io.bundle import Bundle
from retiscreen.progress import log
from retiscreen.promotion.candidate import Validated

_OUTPUT_LISTS = ("outs", "metrics", "plots")


def is_current(workspace: Workspace) -> bool:
    return _format(workspace) == templates.FORMAT


def predates_store(workspace: Workspace) -> bool:
    """Whether its model is still the one in use, with no champion to go by."""
    since = workspace.pipeline.store_since
    return since is not None and (workspace.root / templates.DVC_YAML).exists() and _format(workspace) < since


def _format(workspace: Workspace) -> int:
    first = workspace.pipeline.stages[0].name
    stages = params.read_yaml(workspace.root / templates.DVC_YAML).get("stages", {})
    if first not in stages:
        raise RetiscreenError(f"{templates.DVC_YAML} lacks the stage {first}, which every run needs")
    found = stages[first].get("meta", {}).get("format", 1)
    if found > templates.FORMAT:
        raise RetiscreenError(f"{workspace.root} has format {found}, newer than this release's: upgrade Retiscreen")
    return int(found)


def migrate(workspace: Workspace) -> list[str]:
    """For the holder of the workspace's lock. Returns the stages that it had to add."""
    if is_current(workspace):
        return []
    pipeline = workspace.pipeline
    graph = params.read_yaml(workspace.root / templates.DVC_YAML)
    gains_store = predates_store(workspace)
    added = _update_stages(graph["stages"], pipeline, [pipeline.maker_of(Promotion)] if gains_store else [])
    _update_settings(workspace)
    if gains_store:
        _adopt_model(workspace)
    templates.ignore_in_git(workspace.root, pipeline)
    if added:  # They came with deployments. Any that a later workspace lacks, its user took out.
        _update_deployments(workspace)
    # Last, so that a migration that is killed is made again.
    graph["stages"][pipeline.stages[0].name].setdefault("meta", {})["format"] = templates.FORMAT
    params.write_yaml(graph, workspace.root / templates.DVC_YAML)
    log.warning("Brought the workspace's own files up to date for this release, keeping your edits")
    return added


def _adopt_model(workspace: Workspace) -> None:
    """The model in use becomes the first champion, so it stays in use until another passes the gate."""
    try:
        bundle = Bundle.load(Model(workspace.root).folder, workspace.pipeline.description)
    except RetiscreenError:  # No run has got so far.
        return
    registry = workspace.registry()
    registry.destination.check()
    pointer, seen = registry.pointer()
    if pointer.champion is None:
        registry.add(bundle.version, bundle.files(), Validated(auroc=None))
        registry.move(pointer.moved(bundle.version, "promoted"), seen)
        log.warning("Model %s stays in use as the first champion, until another is promoted", bundle.version)


def _update_stages(stages: CommentedMap, pipeline: Pipeline[Any], new: list[Stage]) -> list[str]:
    """A stage is added only if it is `new`, or one that is there needs it: the user may have taken out the last."""
    current = templates.dvc_yaml(pipeline)["stages"]
    added = []
    for stage in reversed(pipeline.stages):
        users = [s.name for s in pipeline.stages if s.name in stages and any(o.owner is stage.result for o in s.needs)]
        if stage.name in stages:
            _update_stage(stages[stage.name], current[stage.name])
        elif users or stage in new:
            stages.insert(list(stages).index(users[0]) if users else len(stages), stage.name, current[stage.name])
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
