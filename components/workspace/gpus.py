"""What this machine has by way of GPUs, and whether the installed torch can use them."""

import re
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, Self

from retiscreen.errors import RetiscreenError

SCORING_STAGES = ("calibrate", "evaluate", "promote", "export_masks")
"""Besides `train`, these run a network. Each uses one GPU if there is one."""
NOT_APPLES = "Apple's GPU is not used"
_OLDEST_DRIVER = {12: 525, 13: 580}  # by CUDA's major version
_OTHER_BUILD = "install a build of torch that fits, from https://pytorch.org/get-started/locally/"


class Card(NamedTuple):
    name: str
    capability: tuple[int, int]
    memory: int


@dataclass(frozen=True)
class Gpus:
    cuda: str | None
    """The version that torch was built for."""
    driver: str | None
    cards: list[Card]
    """Those that torch sees."""
    architectures: list[str]
    """Those that torch has kernels for, such as `sm_80` or `compute_90`."""
    platform: str = sys.platform

    @classmethod
    def here(cls) -> Self:
        import torch

        count = torch.cuda.device_count() if torch.cuda.is_available() else 0
        found = map(torch.cuda.get_device_properties, range(count))
        cards = [Card(card.name, (card.major, card.minor), card.total_memory) for card in found]
        return cls(torch.version.cuda, _driver(), cards, torch.cuda.get_arch_list())

    def for_training(self, key: str, processes: int) -> str:
        """`key` is the setting that asks for a GPU."""
        if not self.cards:
            raise RetiscreenError(f"{key} is cuda, and {self._why_none()}. Or set {key}=cpu, as the cpu profile does")
        if processes > len(self.cards):
            raise RetiscreenError(f"train.processes is {processes} and this machine has {len(self.cards)} GPUs")
        return self._usable(self.cards[:processes])

    def for_scoring(self) -> str:
        return f"the CPU, and for scoring {self._usable(self.cards[:1])}" if self.cards else "the CPU"

    def _why_none(self) -> str:
        if self.platform == "darwin":
            return f"{NOT_APPLES}: train on a machine with an NVIDIA GPU"
        if self.driver is None:
            return "nvidia-smi finds no GPU: install NVIDIA's driver, or start the container with --gpus all"
        if self.cuda is None:
            return f"this torch was built without CUDA: {_OTHER_BUILD}"
        oldest = _OLDEST_DRIVER.get(int(self.cuda.partition(".")[0]), 0)
        if int(self.driver.partition(".")[0]) < oldest:
            return f"driver {self.driver} is too old for CUDA {self.cuda}: install {oldest} or later, or {_OTHER_BUILD}"
        return f"torch sees no GPU under driver {self.driver}: look at CUDA_VISIBLE_DEVICES and LD_LIBRARY_PATH"

    def _usable(self, cards: list[Card]) -> str:
        for card in cards:
            if not self._has_kernels(card):
                raise RetiscreenError(
                    f"this torch has no kernels for the {card.name}: {_OTHER_BUILD}, or do without the GPU by setting "
                    "CUDA_VISIBLE_DEVICES to nothing"
                )
        return ", ".join(f"{card.name} with {card.memory / 2**30:.0f} GiB" for card in cards)

    def _has_kernels(self, card: Card) -> bool:
        """Compiled kernels run on later cards of their generation, and PTX on any later card."""
        built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(self.architectures))
        if not built:  # a build for AMD's cards
            return True
        return any(
            (int(major), int(minor)) <= card.capability and (kind == "compute" or int(major) == card.capability[0])
            for kind, major, minor in built
        )


def _driver() -> str | None:
    query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    with suppress(OSError, subprocess.SubprocessError):
        version = re.match(r"\d+[\d.]*", subprocess.check_output(query, text=True, timeout=30))
        return version[0] if version else None
    return None
