"""Make the OCT model the champion, if it clears the floors and is no worse than the present one."""

from components.storage import Storage
from components.workspace.folder import Workspace
from components.workspace.promotion import judge
from components.workspace.results import Arms, Promotion, Scans
from retiscreen.io.bundle import Bundle
from retiscreen.oct.candidate import FluidCandidate
from retiscreen.oct.predictor import OctDescription
from retiscreen.oct.prepared import Prepared
from retiscreen.oct.settings import PromoteSettings


def oct_promote(workspace: Workspace, settings: PromoteSettings, scans: Scans, arms: Arms) -> Promotion:
    bundle = Bundle.load(arms.model, OctDescription)
    cases = Prepared.open(scans.folder).cases
    return judge(workspace, FluidCandidate(bundle, cases, settings, Storage(workspace.root)))
