"""Train the OCT model, and any arms to compare it with."""

from components.code import code_hash
from components.component import Component
from components.results import Arms, Model, Scans
from components.workspace import Workspace
from retiscreen.oct.prepared import Prepared
from retiscreen.oct.settings import TrainSettings
from retiscreen.oct.training import train_arm


@Component
def oct_train(workspace: Workspace, settings: TrainSettings, scans: Scans) -> Arms:
    arms, recipe = Arms(workspace.results), code_hash("retiscreen.oct.training")
    for arm in settings.arms:
        bundle = train_arm(Prepared.open(scans.folder), arm, settings, recipe, workspace.checkpoints)
        bundle.save(arms.folder / arm)
        if arm == settings.arm:
            bundle.save(Model(workspace.results).folder)
    return arms
