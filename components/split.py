"""Give every patient a split."""

from components.workspace.folder import Workspace
from components.workspace.results import Images, Splits
from retiscreen.data.grades import read_images
from retiscreen.data.settings import SplitSettings
from retiscreen.data.splits import assign_splits
from retiscreen.io.tables import write_table


def split(workspace: Workspace, settings: SplitSettings, images: Images) -> Splits:
    splits = Splits(workspace.results)
    write_table(assign_splits(read_images(images.table), settings), splits.table)
    return splits
