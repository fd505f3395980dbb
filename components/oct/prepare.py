"""Match volumes with their reports, split them, and find each retina."""

from components.storage import Storage
from components.workspace.folder import Workspace
from components.workspace.held_back import hold_back_figures
from components.workspace.results import Scans
from retiscreen.oct.cases import Cases
from retiscreen.oct.prepared import Prepared
from retiscreen.oct.settings import PrepareSettings


def oct_prepare(workspace: Workspace, settings: PrepareSettings) -> Scans:
    scans = Scans(workspace.results)
    storage = Storage(workspace.root)
    cases = Cases.gather(storage, settings)
    hold_back_figures(workspace, cases.are_few_in("val") or cases.are_few_in("test"))
    Prepared.make(scans.folder, cases, storage)
    return scans
