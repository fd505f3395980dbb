"""Match volumes with their reports, split them, and find each retina."""

from components.storage import Storage
from components.workspace.folder import Workspace
from components.workspace.results import Scans
from retiscreen.oct.cases import Cases
from retiscreen.oct.prepared import Prepared
from retiscreen.oct.settings import PrepareSettings


def oct_prepare(workspace: Workspace, settings: PrepareSettings) -> Scans:
    scans = Scans(workspace.results)
    storage = Storage(workspace.root)
    Prepared.make(scans.folder, Cases.gather(storage, settings), storage)
    return scans
