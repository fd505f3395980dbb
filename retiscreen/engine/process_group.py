"""The processes that train one model together, each on its own part of every batch."""

import multiprocessing
import os
import socket
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from retiscreen.engine.watchdog import SECONDS_BETWEEN_LOOKS, Heartbeats, lost, watching
from retiscreen.errors import RetiscreenError
from retiscreen.parallel import follow_parent

T = TypeVar("T")
_SECONDS_TO_END = 1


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


@contextmanager
def launched(work: Callable[[ProcessGroup], T], processes: int, device: torch.device) -> Iterator[T]:
    """The result of `work`, called as one of torchrun's processes, or else as the lead of helpers that start here.

    The lead may take as long as it needs in the block. By then its helpers have gone, and torchrun's others wait.
    """
    if group := under_torchrun():
        with _under_torchrun(group, device):
            yield work(group)
    elif processes == 1:
        yield work(ALONE)
    else:
        yield _with_helpers(work, processes, device)


@contextmanager
def _under_torchrun(group: ProcessGroup, device: torch.device) -> Iterator[None]:
    """All leave together: torchrun waits only five minutes for other machines, and may then take their store away."""
    with _member(group, device, int(os.environ["LOCAL_RANK"]), "env://"):
        # A connection of its own, which no wait of NCCL's holds up. The keys of an earlier attempt may still be there.
        connection = dist.TCPStore(os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))
        store = dist.PrefixStore(group.from_lead(uuid.uuid4().hex), connection)
        with watching(Heartbeats(store, group.rank, group.size).find_fault):
            yield
            if group.leads:
                store.set("finished", "yes")
            _wait_for("finished", store)
        group.gather(None)


def _wait_for(key: str, store: dist.Store) -> None:
    """For as long as it takes, where a collective would time out."""
    try:
        while not store.check([key]):
            time.sleep(SECONDS_BETWEEN_LOOKS)
    except dist.DistError:
        raise RetiscreenError(lost(0, "cannot be reached")) from None


def _with_helpers(work: Callable[[ProcessGroup], T], size: int, device: torch.device) -> T:
    if device.type == "cuda" and size > torch.cuda.device_count():
        raise RetiscreenError(f"train.processes is {size} and this machine has {torch.cuda.device_count()} GPUs")
    os.environ.setdefault("GLOO_SOCKET_IFNAME", socket.if_indextoname(1))  # loopback
    lead = ProcessGroup(0, size)
    with (
        TemporaryDirectory() as folder,
        _helpers(work, size, device, Path(folder)),
        _member(lead, device, 0, _address(Path(folder))),
    ):
        return work(lead)


@contextmanager
def _helpers(work: Callable[[ProcessGroup], object], size: int, device: torch.device, folder: Path) -> Iterator[None]:
    """If one fails, so does the block, with its cause."""
    spawn = multiprocessing.get_context("spawn")
    threads = torch.get_num_threads()
    each = max(1, threads // size)
    helpers = {
        rank: spawn.Process(target=_help, args=(each, work, ProcessGroup(rank, size), device, folder))
        for rank in range(1, size)
    }

    def find_fault() -> str | None:
        for rank, helper in helpers.items():
            if helper.exitcode:
                cause = folder / f"cause-{rank}"
                return cause.read_text() if cause.exists() else lost(rank, f"ended with status {helper.exitcode}")
        return None

    for helper in helpers.values():
        helper.start()
    torch.set_num_threads(each)
    try:
        with watching(find_fault):
            yield
    except RuntimeError as error:
        # A collective may fail as a helper's connections close, just before it has ended.
        time.sleep(_SECONDS_TO_END)
        if fault := find_fault():
            raise RetiscreenError(fault) from error
        raise
    finally:
        torch.set_num_threads(threads)
        for helper in helpers.values():
            helper.kill()
            helper.join()


def _help(
    threads: int, work: Callable[[ProcessGroup], object], group: ProcessGroup, device: torch.device, folder: Path
) -> None:
    follow_parent()
    torch.set_num_threads(threads)
    try:
        with _member(group, device, group.rank, _address(folder)):
            work(group)
    except RetiscreenError as error:
        (folder / f"cause-{group.rank}").write_text(f"training process {group.rank}: {error}")
        os._exit(1)  # NCCL's own clean-up may wait for the others


def _address(folder: Path) -> str:
    return f"file://{folder}/meeting"


@contextmanager
def _member(group: ProcessGroup, device: torch.device, local_rank: int, address: str) -> Iterator[None]:
    if device.type == "cuda":
        torch.cuda.set_device(local_rank)
    dist.init_process_group(
        dist.get_default_backend_for_device(device), address, world_size=group.size, rank=group.rank
    )
    yield
    # After a failure the others may never come, and leaving the group would wait for them.
    dist.destroy_process_group()
