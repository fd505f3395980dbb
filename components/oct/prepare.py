"""Match volumes with their reports, split them, and find each retina."""

from components.storage import Storage
from components.workspace.folder import Workspace
from components.workspace.held_back import hold_back_figures
from components.workspace.results import Scans
from retiscreen.oct.cases import Case, Cases
from retiscreen.oct.prepared import Prepared
from retiscreen.oct.settings import PrepareSettings
from retiscreen.reporting.disclosure import MIN_PATIENTS


def oct_prepare(workspace: Workspace, settings: PrepareSettings) -> Scans:
    scans = Scans(workspace.results)
    storage = Storage(workspace.root)
    cases = Cases.gather(storage, settings)
    hold_back_figures(workspace, any(_are_few(cases.of(split)) for split in ("val", "test")))
    Prepared.make(scans.folder, cases, storage)
    return scans


def _are_few(cases: list[Case]) -> bool:
    return len({case.patient for case in cases}) < MIN_PATIENTS and not all(case.details.synthetic for case in cases)
