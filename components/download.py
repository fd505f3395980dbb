"""Find every labelled image, fetching EyePACS first if asked. The images stay where they are."""

from pathlib import Path

from components.storage import Storage
from components.workspace.folder import Workspace
from components.workspace.results import Images
from retiscreen.data.inventory import take_inventory
from retiscreen.data.settings import DownloadSettings
from retiscreen.io.memo import Memo
from retiscreen.io.tables import write_table


def download(workspace: Workspace, settings: DownloadSettings) -> Images:
    images = Images(workspace.results)
    storage = Storage(workspace.root)
    if settings.from_kaggle and settings.eyepacs:
        from components.storage.kaggle import fetch_competition

        fetch_competition(Path(storage.local(settings.eyepacs)), with_test_set=settings.eyepacs_split == "official")
    memo = Memo(workspace.scratch / "sources.json")
    write_table(take_inventory(storage, settings, memo), images.table)
    return images
