"""The processes that train one model together, each on its own part of every batch."""

import multiprocessing
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from typing import TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from retiscreen.errors import RetiscreenError
from retiscreen.parallel import follow_parent

T = TypeVar("T")


@dataclass(frozen=True)
class ProcessGroup:
    """This process's place. The lead alone writes files."""

    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    @property
    def part(self) -> slice:
        """The parts of all members cover a sequence once, with no padding."""
        return slice(self.rank, None, self.size)

    def mean(self, values: Tensor) -> Tensor:
        if self.size > 1:
            dist.all_reduce(values)
        return values / self.size

    def gather(self, value: T) -> list[T]:
        """Every member's value, by rank. It returns once all have called it."""
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value)
        return values

    def from_lead(self, value: T) -> T:
        values = [value]
        if self.size > 1:
            dist.broadcast_object_list(values)
        return values[0]


ALONE = ProcessGroup()


def under_torchrun() -> ProcessGroup | None:
    return (
        ProcessGroup(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))
        if dist.is_torchelastic_launched()
        else None
    )


def launch(work: Callable[[ProcessGroup], T], processes: int, device: torch.device) -> T:
    """Call `work` as one of torchrun's processes, or else as the lead of helpers that start here."""
    if group := under_torchrun():
        return _member(work, group, device, int(os.environ["LOCAL_RANK"]), "env://")
    if processes == 1:
        return work(ALONE)
    if device.type == "cuda" and processes > torch.cuda.device_count():
        raise RetiscreenError(f"train.processes is {processes} and this machine has {torch.cuda.device_count()} GPUs")
    os.environ.setdefault("GLOO_SOCKET_IFNAME", socket.if_indextoname(1))  # loopback
    with TemporaryDirectory() as folder:
        address = f"file://{folder}/meeting"
        with _helpers(work, processes, device, address):
            return _member(work, ProcessGroup(0, processes), device, 0, address)


@contextmanager
def _helpers(work: Callable[[ProcessGroup], object], size: int, device: torch.device, address: str) -> Iterator[None]:
    spawn = multiprocessing.get_context("spawn")
    threads = torch.get_num_threads()
    each = max(1, threads // size)
    helpers = [
        spawn.Process(target=_help, args=(each, work, ProcessGroup(rank, size), device, address))
        for rank in range(1, size)
    ]
    for helper in helpers:
        helper.start()
    torch.set_num_threads(each)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        for helper in helpers:
            helper.kill()
            helper.join()


def _help(
    threads: int, work: Callable[[ProcessGroup], object], group: ProcessGroup, device: torch.device, address: str
) -> None:
    follow_parent()
    torch.set_num_threads(threads)
    try:
        _member(work, group, device, group.rank, address)
    except RetiscreenError as error:
        raise SystemExit(f"process {group.rank}: {error}") from None


def _member(
    work: Callable[[ProcessGroup], T], group: ProcessGroup, device: torch.device, local_rank: int, address: str
) -> T:
    if device.type == "cuda":
        torch.cuda.set_device(local_rank)
    dist.init_process_group(
        dist.get_default_backend_for_device(device), address, world_size=group.size, rank=group.rank
    )
    result = work(group)
    # After a failure the others may never come, and leaving the group would wait for them.
    dist.destroy_process_group()
    return result
