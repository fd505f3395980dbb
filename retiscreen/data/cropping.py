"""Reading and cropping many files on every core."""

from collections.abc import Collection, Iterator
from functools import partial

from retiscreen.errors import Unreadable
from retiscreen.fundus.crop import Crop, crop_file
from retiscreen.io.files import Files
from retiscreen.parallel import cores, in_order, in_processes
from retiscreen.progress import track


def crop_each(
    locations: Collection[str], files: Files, size: int, workers: int | None = None
) -> Iterator[Crop | Unreadable]:
    workers = workers or cores()
    with in_processes(partial(_crop, size), len(locations), workers) as crop:

        def read_and_crop(location: str) -> Crop | Unreadable:
            try:
                return crop(files.read(location))
            except Unreadable as error:
                return error

        # A second thread for each process reads the next file while the first waits.
        threads = 2 * workers if workers > 1 else 1
        yield from track(in_order(read_and_crop, locations, threads), len(locations), "Cropping")


def _crop(size: int, data: bytes) -> Crop:
    return crop_file(data, size)[0]
