"""Write one split's predictions and masks to masks/, and copy them to S3 or another folder if asked."""

from components.code import code_hash
from components.component import Component
from components.results import Masks, Model, Splits
from components.storage import Storage
from components.workspace import Workspace
from retiscreen.data.inputs import Input
from retiscreen.data.tables import read_table
from retiscreen.prediction.output import TABLE, picture_paths, remove_others, write_predictions
from retiscreen.prediction.predictor import Predictor
from retiscreen.settings import ExportSettings


@Component
def export_masks(workspace: Workspace, settings: ExportSettings, splits: Splits, model: Model) -> Masks:
    masks, storage = Masks(workspace.results), Storage(workspace.root)
    rows = read_table(splits.table).query("split == @settings.split")
    inputs = list(map(Input, rows["image"], rows["location"]))
    recipe = code_hash("retiscreen.prediction.output")
    table = write_predictions(
        Predictor.load(model.folder), inputs, rows["digest"].tolist(), storage, masks.folder, recipe
    )
    remove_others(table, masks.folder)
    if settings.url:
        storage.publish(masks.folder, picture_paths(table), TABLE, settings.url)
    masks.receipt.write_text(
        f"{len(table)} images of the {settings.split} split, in {settings.url or masks.folder.name}\n"
    )
    return masks
