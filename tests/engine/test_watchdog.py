import sys

import pytest
import torch.distributed as dist

from retiscreen.engine.watchdog import Heartbeats
from tests.support import free_port, run

JOB = """
import os, signal, sys, time
import torch
from retiscreen.engine.process_group import launched
from retiscreen.errors import RetiscreenError

def work(group):
    if group.leads and sys.argv[1] == "stuck":
        time.sleep(3600)  # as a GPU does, that waits for a dead process
    elif group.leads:
        group.mean(torch.ones(1))
    elif sys.argv[1] == "stuck":
        os.kill(os.getpid(), signal.SIGKILL)
    else:
        raise RetiscreenError("the GPU ran out of memory")

if __name__ == "__main__":
    try:
        with launched(work, 2, torch.device("cpu")):
            pass
    except RetiscreenError as error:
        sys.exit(f"raised: {error}")
"""


@pytest.mark.drill
@pytest.mark.parametrize(
    ("lead", "line"),
    [
        ("stuck", "training process 1 ended with status -9: run again to go on from the last checkpoint"),
        ("waiting", "raised: training process 1: the GPU ran out of memory"),
    ],
)
def test_a_dead_helper_ends_the_job_with_one_line(tmp_path, lead, line):
    (tmp_path / "job.py").write_text(JOB)
    said = run(sys.executable, tmp_path / "job.py", lead, ok=False).stderr
    assert line in said.splitlines()
    assert "Traceback" not in said


@pytest.mark.parametrize(("dead", "noticed_by"), [(None, []), (2, [0]), (0, [1, 2])])
def test_a_process_that_falls_silent_on_another_machine_is_noticed(dead, noticed_by):
    store = dist.HashStore()
    alive = {rank: Heartbeats(store, rank, 3) for rank in range(3)}
    assert not any(beats.find_fault() for _ in range(100) for beats in alive.values())
    alive.pop(dead, None)
    assert not any(beats.find_fault() for _ in range(50) for beats in alive.values())
    faults = {rank: fault for _ in range(20) for rank, beats in alive.items() if (fault := beats.find_fault())}
    assert list(faults) == noticed_by
    assert all(f"process {dead} has stopped answering" in fault for fault in faults.values())


def test_so_is_the_loss_of_the_machine_with_the_store():
    port = free_port()
    server = dist.TCPStore("127.0.0.1", port, is_master=True)
    beats = Heartbeats(dist.TCPStore("127.0.0.1", port), 1, 2)
    assert beats.find_fault() is None
    del server
    assert "process 0 cannot be reached" in beats.find_fault()
