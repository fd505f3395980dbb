"""What has become of a workspace's model, by the store as it is now."""

from components.storage.registry import Standing
from components.workspace.folder import Workspace
from components.workspace.results import Promotion


def outcome(workspace: Workspace) -> str:
    """The verdict of `promote`, with the champion if that is another model."""
    verdict = Promotion(workspace.root).verdict()
    registry = workspace.registry()
    champion = registry.pointer()[0].champion
    in_charge = f"The champion is {champion}." if champion else "There is no champion."
    standing = registry.standing(verdict.version)
    if standing is Standing.CHAMPION:
        return f"Model {verdict.version} was promoted, and is the champion."
    if verdict.refused:
        return f"{verdict} {in_charge}"
    return f"Model {verdict.version} is no longer the champion: it is {standing}. {in_charge}"
