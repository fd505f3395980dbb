"""Write the test volumes' fluid, masks and overlays to masks/, and publish them if asked."""

from components.storage import Storage
from components.storage.destination import Destination
from components.storage.publish import export_set
from components.workspace.code_version import module_version
from components.workspace.folder import Workspace
from components.workspace.results import Masks, Model, Scans
from components.workspace.stage import Component
from retiscreen.io.predictions import remove_others
from retiscreen.oct.output import Job
from retiscreen.oct.predictor import OctPredictor
from retiscreen.oct.prepared import Prepared
from retiscreen.oct.settings import ExportSettings


@Component
def oct_export(workspace: Workspace, settings: ExportSettings, scans: Scans, model: Model) -> Masks:
    masks, cases = Masks(workspace.results), Prepared.open(scans.folder).cases
    job = Job(OctPredictor.load(model.folder), Storage(workspace.root), cases.settings.spacing_um, masks.folder)
    table = job.write(
        [(case.source, case.details) for case in cases.of("test")], module_version("retiscreen.oct.output")
    )
    remove_others(table, masks.folder)
    if settings.url:
        export_set(Destination.at(settings.url, workspace.root), job.predictor.bundle.version, masks.folder)
    masks.receipt.write_text(f"{len(table)} test volumes, in {settings.url or masks.folder.name}\n")
    return masks
