"""Write the test volumes' fluid, masks and overlays to masks/, and publish them if asked."""

from components.code import code_hash
from components.component import Component
from components.publish import export_set
from components.results import Masks, Model, Scans
from components.shelf import Shelf
from components.storage import Storage
from components.workspace import Workspace
from retiscreen.oct.output import Job
from retiscreen.oct.predictor import OctPredictor
from retiscreen.oct.prepared import Prepared
from retiscreen.oct.settings import ExportSettings
from retiscreen.prediction.folder import remove_others


@Component
def oct_export(workspace: Workspace, settings: ExportSettings, scans: Scans, model: Model) -> Masks:
    masks, cases = Masks(workspace.results), Prepared.open(scans.folder).cases
    job = Job(OctPredictor.load(model.folder), Storage(workspace.root), cases.settings.spacing_um, masks.folder)
    table = job.write([(case.source, case.details) for case in cases.of("test")], code_hash("retiscreen.oct.output"))
    remove_others(table, masks.folder)
    if settings.url:
        export_set(Shelf.at(settings.url, workspace.root), job.predictor.bundle.version, masks.folder)
    masks.receipt.write_text(f"{len(table)} test volumes, in {settings.url or masks.folder.name}\n")
    return masks
