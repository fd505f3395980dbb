"""Write one split's predictions and masks to masks/, and publish them if the model is the champion."""

from components.promote import promote
from components.storage import Storage
from components.storage.destination import Destination
from components.storage.publish import export_set
from components.storage.registry import ModelRegistry
from components.workspace.code_version import module_version
from components.workspace.folder import Workspace
from components.workspace.results import Masks, Model, Promotion, Splits
from components.workspace.stage import Component
from retiscreen.io.inputs import Input
from retiscreen.io.predictions import remove_others
from retiscreen.io.tables import read_table
from retiscreen.prediction.output import write_predictions
from retiscreen.prediction.predictor import Predictor
from retiscreen.prediction.settings import ExportSettings


@Component
def export_masks(
    workspace: Workspace, settings: ExportSettings, splits: Splits, model: Model, promotion: Promotion
) -> Masks:
    if not promotion.record.exists():
        promote.run_alone(workspace)  # DVC read its stages before `fingerprint` added this one to an older dvc.yaml
    masks, predictor = Masks(workspace.results), Predictor.load(model.folder)
    rows = read_table(splits.table).query("split == @settings.split")
    inputs = list(map(Input, rows["image"], rows["location"]))
    code_version = module_version("retiscreen.prediction.output")
    table = write_predictions(
        predictor, inputs, rows["digest"].tolist(), Storage(workspace.root), masks.folder, code_version
    )
    remove_others(table, masks.folder)
    version, is_champion = predictor.bundle.version, ModelRegistry.of(workspace).is_champion
    places = masks.folder.name
    if settings.url and is_champion(version):
        shown = export_set(Destination.at(settings.url, workspace.root), version, masks.folder, is_champion)
        places += f" and {settings.url}" if shown else ""
    masks.receipt.write_text(f"{len(table)} images of the {settings.split} split, in {places}\n")
    return masks
