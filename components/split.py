"""Give every patient a split."""

from components.component import Component
from components.results import Images, Splits
from components.workspace import Workspace
from retiscreen.data.splits import assign_splits
from retiscreen.data.tables import read_table, write_table
from retiscreen.settings import SplitSettings


@Component
def split(workspace: Workspace, settings: SplitSettings, images: Images) -> Splits:
    splits = Splits(workspace.results)
    write_table(assign_splits(read_table(images.table), settings), splits.table)
    return splits
