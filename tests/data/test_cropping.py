import subprocess
import sys

import psutil
import pytest

from retiscreen.data.cropping import crop_each
from retiscreen.io.files import Files


@pytest.mark.slow
def test_worker_processes_give_what_one_process_gives(small_set):
    locations = [*map(str, sorted((small_set / "images").iterdir())), str(small_set / "labels.csv")]
    alone = list(crop_each(locations, Files(), 64, workers=1))
    assert list(map(repr, crop_each(locations * 4, Files(), 64, workers=2))) == list(map(repr, alone * 4))


def test_workers_end_when_their_parent_is_killed(small_set):
    script = f"""
from retiscreen.data.cropping import crop_each, Files
crops = crop_each(["{small_set}/images/synthetic0_left.jpg"] * 999, Files(), 64, workers=2)
print(next(crops).status, flush=True)
input()"""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with psutil.Popen([sys.executable, "-c", script], **pipes) as parent:
        assert parent.stdout.readline() == b"ok\n"
        assert len(parent.children()) >= 2
        parent.kill()
        # The pipe closes only when every process that inherited it has ended.
        assert parent.communicate(timeout=30)[0] == b""
