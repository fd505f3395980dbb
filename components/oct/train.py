"""Train the OCT model, and any arms to compare it with."""

from components.workspace.code_version import module_version
from components.workspace.folder import Workspace
from components.workspace.results import Arms, Scans
from retiscreen.oct.prepared import Prepared
from retiscreen.oct.settings import TrainSettings
from retiscreen.oct.training import train_arm


def oct_train(workspace: Workspace, settings: TrainSettings, scans: Scans) -> Arms:
    arms = Arms(workspace.results)
    code_version = module_version(train_arm.__module__)
    for arm in settings.arms:
        bundle = train_arm(Prepared.open(scans.folder), arm, settings, code_version, workspace.checkpoints)
        bundle.save(arms.folder / arm)
        if arm == settings.arm:
            bundle.save(arms.model)
    return arms
