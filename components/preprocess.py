"""Crop every new image into shards, and account for those that cannot be used."""

from components.code import code_hash
from components.component import Component
from components.results import Crops, Splits
from components.storage import Storage
from components.workspace import Workspace
from retiscreen.data.crop_set import CropSet
from retiscreen.data.set_aside import check_set_aside, write_set_aside
from retiscreen.data.splits import check_classes
from retiscreen.data.tables import read_table
from retiscreen.settings import PreprocessSettings


@Component
def preprocess(workspace: Workspace, settings: PreprocessSettings, splits: Splits) -> Crops:
    crops, recipe = Crops(workspace.results), code_hash("retiscreen.data.shards")
    made = CropSet.make(crops.folder, read_table(splits.table), Storage(workspace.root), settings.size, recipe)
    write_set_aside(made.rows, made.crop, crops.set_aside)
    check_set_aside(made.rows, settings.max_set_aside, crops.set_aside)
    check_classes(made.usable().rows)
    return crops
