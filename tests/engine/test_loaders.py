import multiprocessing
import os
import sys

import cv2
import pytest
import torch

from retiscreen.engine import loaders


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_a_spawned_processs_loaders_are_forked_and_have_one_thread_and_a_process_group_each():
    class Batches:
        """A spawned loader could not import it."""

        def __getitem__(self, step):
            return [torch.tensor([step, cv2.getNumThreads(), os.getpgrp() == os.getpid()])]

    method = multiprocessing.get_start_method()
    threads = cv2.getNumThreads()
    multiprocessing.set_start_method("spawn", force=True)
    cv2.setNumThreads(3)
    try:
        made = [batch[0].tolist() for batch in loaders.load(Batches(), range(5, 8), loaders=1)]
        assert cv2.getNumThreads() == 3
    finally:
        multiprocessing.set_start_method(method, force=True)
        cv2.setNumThreads(threads)
    assert made == [[5, 1, 1], [6, 1, 1], [7, 1, 1]]


def test_a_machines_cores_are_shared_among_its_own_processes(monkeypatch):
    monkeypatch.setattr(loaders, "cores", lambda: 16)
    assert loaders.loaders_for(torch.device("cpu"), 1) == 0
    assert loaders.loaders_for(torch.device("cuda"), 2) == 7
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "4")
    assert loaders.loaders_for(torch.device("cuda"), 32) == 3
