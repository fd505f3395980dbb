"""Write one split's predictions and masks to masks/, and publish them if the model is the champion."""

from components.code import code_hash
from components.component import Component
from components.promote import promote
from components.publish import export_set
from components.results import Masks, Model, Promotion, Splits
from components.shelf import Shelf
from components.storage import Storage
from components.store import Store
from components.workspace import Workspace
from retiscreen.data.inputs import Input
from retiscreen.data.tables import read_table
from retiscreen.prediction.folder import remove_others
from retiscreen.prediction.output import write_predictions
from retiscreen.prediction.predictor import Predictor
from retiscreen.settings import ExportSettings


@Component
def export_masks(
    workspace: Workspace, settings: ExportSettings, splits: Splits, model: Model, promotion: Promotion
) -> Masks:
    if not promotion.record.exists():
        promote.run_alone(workspace)  # DVC read its stages before `fingerprint` added this one to an older dvc.yaml
    masks, predictor = Masks(workspace.results), Predictor.load(model.folder)
    rows = read_table(splits.table).query("split == @settings.split")
    inputs = list(map(Input, rows["image"], rows["location"]))
    recipe = code_hash("retiscreen.prediction.output")
    table = write_predictions(predictor, inputs, rows["digest"].tolist(), Storage(workspace.root), masks.folder, recipe)
    remove_others(table, masks.folder)
    version, is_champion = predictor.bundle.version, Store.of(workspace).is_champion
    places = masks.folder.name
    if settings.url and is_champion(version):
        shown = export_set(Shelf.at(settings.url, workspace.root), version, masks.folder, is_champion)
        places += f" and {settings.url}" if shown else ""
    masks.receipt.write_text(f"{len(table)} images of the {settings.split} split, in {places}\n")
    return masks
