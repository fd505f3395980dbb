import os

import pytest

from retiscreen.data.cropping import crop_each
from retiscreen.data.inventory import content_digests
from retiscreen.errors import Unreadable
from retiscreen.io.files import Files
from retiscreen.io.memo import Memo
from tests.support import fundus, saved


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda path: path.symlink_to(path), "cannot be opened"),
        (lambda path: path.symlink_to("gone.png"), "missing"),
        (os.mkfifo, "empty"),
    ],
    ids=["a link to itself", "a link to nothing", "a named pipe"],
)
def test_what_is_no_file_is_one_unreadable_input_among_the_others(tmp_path, make, reason):
    make(tmp_path / "a.png")
    (tmp_path / "b.png").write_bytes(saved(fundus()))
    files = Files()
    locations = [entry.location for entry in files.walk(str(tmp_path))]
    assert len(content_digests({location: files.stamp(location) for location in locations}, files, Memo())) == 2
    odd, whole = crop_each(locations, files, 64)
    assert isinstance(odd, Unreadable)
    assert reason in str(odd)
    assert whole.status == "ok"
