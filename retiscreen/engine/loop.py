"""The one training loop."""

import copy
import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn
from torch.utils.data import DataLoader, Dataset

from retiscreen.engine.checkpoints import Checkpoints
from retiscreen.engine.process_group import ALONE, ProcessGroup
from retiscreen.engine.replicas import Objective, replicated
from retiscreen.engine.signals import deferred_signals
from retiscreen.errors import RetiscreenError
from retiscreen.parallel import cores
from retiscreen.progress import log, track

Batch = Sequence[Tensor]
"""A tensor of one number an image stays on the host, so that an objective can choose by it without waiting."""
_DECAY_POWER = 0.9
_MOMENTUM = 0.9
_WARM_UP_STEPS = 30
_MAX_GRADIENT_NORM = 2.0
_AVERAGE_OVER = 1 / 8  # of the steps so far
_MOST_LOADERS = 16


@dataclass(frozen=True)
class Recipe:
    steps: int
    optimiser: str
    weight_decay: float
    stabilise: bool
    bfloat16: bool
    seed: int = 0


class Loop:
    """Trains `network`. `result` is the network to keep: its running average, if the recipe stabilises.

    A step's batch, rate and random numbers depend on its number alone, so that number is all that a checkpoint needs
    to know of them.
    """

    def __init__(
        self,
        network: nn.Module,
        rates: dict[nn.Parameter, float],
        recipe: Recipe,
        checkpoints: Checkpoints | None = None,
        group: ProcessGroup = ALONE,
    ) -> None:
        self.network = network
        self.recipe = recipe
        self._checkpoints = checkpoints
        self._group = group
        self.result = copy.deepcopy(network).eval() if recipe.stabilise else network
        self.device = next(network.parameters()).device
        self._rates = list(dict.fromkeys(rates.values()))
        groups = [
            {"params": [p for p, own in rates.items() if own == rate and p.requires_grad]} for rate in self._rates
        ]
        self.optimiser: torch.optim.Optimizer = (
            torch.optim.SGD(groups, momentum=_MOMENTUM, weight_decay=recipe.weight_decay)
            if recipe.optimiser == "sgd"
            else torch.optim.AdamW(groups, weight_decay=recipe.weight_decay, fused=True)
        )
        spare = cores() // min(group.size, torch.cuda.device_count()) - 1 if self.device.type == "cuda" else 0
        self.loaders = max(0, min(spare, _MOST_LOADERS))
        """Processes that make batches. On a CPU they would only take cores from the arithmetic."""
        self.step = 0
        self.notes: list[dict[str, float]] = []
        """The caller's own record, which is saved with the rest."""
        self._totals: Counter[str] = Counter()
        state = group.from_lead(checkpoints.newest() if checkpoints and group.leads else None)
        if state:
            for name, part in self._parts().items():
                part.load_state_dict(state[name])
            self.step = state["step"]
            self.notes = state["notes"]
            self._totals = Counter(state["totals"])

    def run(
        self, batches: Dataset[Batch], objective: Objective, what: str, pauses: Iterable[int] = ()
    ) -> Iterator[dict[str, float]]:
        """Yields the mean loss terms after each step in `pauses`, and after the last.

        A checkpoint comes before each pause, and training that resumes there pauses there again.
        """
        if self.step:
            log.info("%s: resuming after step %s of %s", what, f"{self.step:,}", f"{self.recipe.steps:,}")
        if self._group.size > 1:
            objective = replicated(self.network, objective)
        loaded = self._load(batches, what)
        self.network.train()
        ends = sorted({0, *pauses, self.recipe.steps})
        for start, end in pairwise(ends):
            if end < self.step:
                continue
            with deferred_signals() as received:
                while self.step < end:
                    stopping = self._advance(next(loaded), objective, bool(received))
                    self._save(if_due=not stopping and self.step < end)
                    if stopping:
                        self._group.gather(None)  # torchrun would kill the lead in mid-save if another left first
                        message = f"{what} was stopped after step {self.step:,}: run again to go on"
                        log.warning(message)
                        raise RetiscreenError(message)
            yield {name: total / (end - start) for name, total in self._totals.items()}
            self._totals.clear()

    def rate_factor(self, step: int) -> float:
        decay = max(0, 1 - step / self.recipe.steps) ** _DECAY_POWER
        return float(min(decay, (step + 1) / _WARM_UP_STEPS) if self.recipe.stabilise else decay)

    def _load(self, batches: Dataset[Batch], what: str) -> Iterator[Batch]:
        steps = range(self.step, self.recipe.steps)
        loader = DataLoader(
            batches,
            None,
            sampler=steps,
            num_workers=self.loaders,
            pin_memory=bool(self.loaders),
            worker_init_fn=_leave_group,
        )
        return track(loader, len(steps), what) if self._group.leads else iter(loader)

    def _advance(self, batch: Batch, objective: Objective, asked_to_stop: bool) -> bool:
        """One step, which waits for the device once. Returns whether any process was asked to stop."""
        seeds = np.random.SeedSequence([self.recipe.seed, self.step, self._group.rank])
        torch.manual_seed(seeds.generate_state(1)[0])
        tensors = [tensor.to(self.device, non_blocking=True) if tensor.ndim > 1 else tensor for tensor in batch]
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.recipe.bfloat16):
            terms = objective(*tensors)
        stacked = torch.stack(list(terms.values()))
        self.optimiser.zero_grad()
        stacked.sum().backward()
        limit = _MAX_GRADIENT_NORM if self.recipe.stabilise else math.inf
        norm = nn.utils.clip_grad_norm_(self.network.parameters(), limit)[None]
        report = torch.cat([stacked.detach(), norm, norm.new_full((1,), asked_to_stop)])
        *values, stopping = self._group.mean(report).tolist()
        if not all(map(math.isfinite, values)):
            raise RetiscreenError(f"the loss stopped being finite at step {self.step + 1}: lower the learning rate")
        for parameters, rate in zip(self.optimiser.param_groups, self._rates, strict=True):
            parameters["lr"] = rate * self.rate_factor(self.step)
        self.optimiser.step()
        if self.recipe.stabilise:
            self._average(1 / (1 + self.step * _AVERAGE_OVER))
        self._totals.update(dict(zip(terms, values, strict=False)))
        self.step += 1
        return bool(stopping)

    @torch.no_grad()
    def _average(self, weight: float) -> None:
        update = get_ema_multi_avg_fn(decay=1 - weight)
        update(_real_tensors(self.result), _real_tensors(self.network), self.step)

    def _save(self, if_due: bool) -> None:
        if self._checkpoints and self._group.leads and (self._checkpoints.due or not if_due):
            state = {name: part.state_dict() for name, part in self._parts().items()}
            self._checkpoints.save(
                self.step, state | {"step": self.step, "notes": self.notes, "totals": {**self._totals}}
            )

    def _parts(self) -> dict[str, Any]:
        return {"network": self.network, "result": self.result, "optimiser": self.optimiser}


def _real_tensors(network: nn.Module) -> list[Tensor]:
    return [tensor for tensor in (*network.parameters(), *network.buffers()) if tensor.is_floating_point()]


def _leave_group(_: int) -> None:
    """A signal to the whole process group must not take the loaders away before the last step has its batch."""
    os.setpgrp()
