"""Give every patient a split."""

from components.workspace.folder import Workspace
from components.workspace.results import Crops, Images, Splits
from retiscreen.data.grades import read_images
from retiscreen.data.settings import SplitSettings
from retiscreen.data.splits import assign_splits
from retiscreen.io.tables import read_table, write_table


def split(workspace: Workspace, settings: SplitSettings, images: Images) -> Splits:
    splits = Splits(workspace.results)
    # The crops' index outlasts a run, and `dvc pull` brings it to a clone.
    index = Crops(workspace.results).folder / "index.csv"
    earlier = read_table(index) if index.exists() else None
    write_table(assign_splits(read_images(images.table), settings, earlier), splits.table)
    return splits
