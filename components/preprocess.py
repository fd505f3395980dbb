"""Crop every new image into shards, and account for those that cannot be used."""

from components.storage import Storage
from components.workspace.code_version import module_version
from components.workspace.folder import Workspace
from components.workspace.held_back import hold_back_figures
from components.workspace.results import Crops, Splits
from retiscreen.data.crop_set import CropSet
from retiscreen.data.grades import read_images
from retiscreen.data.set_aside import check_set_aside, write_set_aside
from retiscreen.data.settings import PreprocessSettings
from retiscreen.data.splits import check_classes, has_small_split


def preprocess(workspace: Workspace, settings: PreprocessSettings, splits: Splits) -> Crops:
    crops = Crops(workspace.results)
    code_version = module_version("retiscreen.data.shards")
    made = CropSet.make(crops.folder, read_images(splits.table), Storage(workspace.root), settings.size, code_version)
    write_set_aside(made.rows, made.crop, crops.set_aside)
    check_set_aside(made.rows, settings.max_set_aside, crops.set_aside)
    check_classes(made.usable().rows)
    hold_back_figures(workspace, has_small_split(made.usable().rows))
    return crops
