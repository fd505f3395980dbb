"""Write the test volumes' fluid, masks and overlays to masks/, and publish them if the model is the champion."""

from components.storage import Storage
from components.workspace.code_version import module_version
from components.workspace.folder import Workspace
from components.workspace.promotion import publish_masks
from components.workspace.results import Arms, Masks, Scans
from retiscreen.io.destination import Folder
from retiscreen.oct.job import VolumeJob
from retiscreen.oct.predictor import OctPredictor
from retiscreen.oct.prepared import Prepared

_JOB = "oct_export"


def oct_export(workspace: Workspace, scans: Scans, arms: Arms) -> Masks:
    masks = Masks(workspace.results)
    cases = Prepared.open(scans.folder).cases
    volumes = [(case.source, case.details) for case in cases.of("test")]
    predictor = OctPredictor.load(arms.model)
    code_version = module_version(VolumeJob.__module__)
    job = VolumeJob(predictor, volumes, Storage(workspace.root), cases.settings.spacing_um, code_version)
    table = job.run(Folder(masks.folder), _JOB, only_these=True)
    return publish_masks(workspace, job.model_version, f"{len(table)} test volumes")
