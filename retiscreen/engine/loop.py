"""The one training loop."""

import copy
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn
from torch.utils.data import Dataset

from retiscreen.engine.checkpoints import Checkpoints
from retiscreen.engine.device import FREE_MEMORY, computing_in, if_out_of_memory
from retiscreen.engine.loaders import Batch, load, loaders_for, on_device
from retiscreen.engine.process_group import ALONE, ProcessGroup
from retiscreen.engine.replicas import Objective, Terms, replicated
from retiscreen.engine.signals import deferred_signals
from retiscreen.errors import RetiscreenError
from retiscreen.progress import log, track

_DECAY_POWER = 0.9
_MOMENTUM = 0.9
_WARM_UP_STEPS = 30
_MAX_GRADIENT_NORM = 2.0
_AVERAGE_OVER = 1 / 8  # of the steps so far


@dataclass(frozen=True)
class Recipe:
    steps: int
    optimiser: str
    weight_decay: float
    stabilise: bool
    dtype: torch.dtype
    """Of the arithmetic. The weights stay in float32."""
    seed: int = 0
    accumulate: int = 1
    """Equal parts of each batch, whose gradients are added up. BatchNorm sees one part at a time."""
    memory_remedy: str = FREE_MEMORY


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
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=recipe.dtype == torch.float16)
        """Small gradients would be 0 in float16, so the loss is scaled up as far as none overflows."""
        self.loaders = loaders_for(self.device, group.size)
        self.step = 0
        self.notes: list[dict[str, float]] = []
        """The caller's own record, which is saved with the rest."""
        self._totals: Counter[str] = Counter()
        state = group.from_lead(checkpoints.newest() if checkpoints and group.leads else None)
        if state:
            for name, part in self._saved().items():
                if state[name]:  # the scaler's is empty if training began on a card with bfloat16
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
            with deferred_signals() as received, if_out_of_memory(self.recipe.memory_remedy):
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

    def backward(self, terms: Terms) -> Terms:
        """Add up the terms' gradients, and return them detached. An objective may call it early, to free memory."""
        total = torch.stack(list(terms.values())).sum()
        if total.requires_grad:
            with computing_in(torch.float32, self.device):
                self.scaler.scale(total / self.recipe.accumulate).backward()
        return {name: value.detach() for name, value in terms.items()}

    def rate_factor(self, step: int) -> float:
        decay = max(0, 1 - step / self.recipe.steps) ** _DECAY_POWER
        return float(min(decay, (step + 1) / _WARM_UP_STEPS) if self.recipe.stabilise else decay)

    def _load(self, batches: Dataset[Batch], what: str) -> Iterator[Batch]:
        steps = range(self.step, self.recipe.steps)
        loaded = load(batches, steps, self.loaders)
        return track(loaded, len(steps), what) if self._group.leads else loaded

    def _advance(self, batch: Batch, objective: Objective, asked_to_stop: bool) -> bool:
        """One step, which waits for the device once. Returns whether any process was asked to stop."""
        batch = on_device(batch, self.device)
        while True:
            terms, norm = self._gradients(batch, objective)
            report = torch.stack([*terms.values(), norm, norm.new_full((), asked_to_stop)])
            *values, mean_norm, stopping = self._group.mean(report).tolist()
            if not all(map(math.isfinite, values)):
                raise self._not_finite()
            if math.isfinite(mean_norm):
                break
            self._lower_the_loss_scale()
        for parameters, rate in zip(self.optimiser.param_groups, self._rates, strict=True):
            parameters["lr"] = rate * self.rate_factor(self.step)
        self.optimiser.step()  # not through the scaler: the gradients are unscaled already, and finite
        self.scaler.update()
        if self.recipe.stabilise:
            self._average(1 / (1 + self.step * _AVERAGE_OVER))
        self._totals.update(dict(zip(terms, values, strict=True)))
        self.step += 1
        return bool(stopping)

    def _gradients(self, batch: Batch, objective: Objective) -> tuple[Terms, Tensor]:
        """Leaves them on the parameters. Returns the whole batch's terms, and the gradients' norm before clipping."""
        seeds = np.random.SeedSequence([self.recipe.seed, self.step, self._group.rank])
        torch.manual_seed(seeds.generate_state(1)[0])
        self.optimiser.zero_grad()
        by_part = []
        for part in _parts_of(batch, self.recipe.accumulate):
            with computing_in(self.recipe.dtype, self.device):
                terms = objective(*part)
            by_part.append(self.backward(terms))
        self.scaler.unscale_(self.optimiser)
        limit = _MAX_GRADIENT_NORM if self.recipe.stabilise else math.inf
        norm = nn.utils.clip_grad_norm_(self.network.parameters(), limit)
        return {name: torch.stack([own[name] for own in by_part]).mean() for name in terms}, norm

    def _lower_the_loss_scale(self) -> None:
        """The step is then made again, so no batch is lost. Unscaled gradients that overflow are a fault."""
        scale = self.scaler.get_scale()
        if scale <= 1:
            raise self._not_finite()
        self.scaler.update(scale / 2)

    def _not_finite(self) -> RetiscreenError:
        or_precision = ", or set the precision to float32" if self.recipe.dtype == torch.float16 else ""
        return RetiscreenError(
            f"the loss stopped being finite at step {self.step + 1}: lower the learning rate{or_precision}"
        )

    @torch.no_grad()
    def _average(self, weight: float) -> None:
        update = get_ema_multi_avg_fn(decay=1 - weight)
        update(_real_tensors(self.result), _real_tensors(self.network), self.step)

    def _save(self, if_due: bool) -> None:
        if self._checkpoints and self._group.leads and (self._checkpoints.due or not if_due):
            state = {name: part.state_dict() for name, part in self._saved().items()}
            self._checkpoints.save(
                self.step, state | {"step": self.step, "notes": self.notes, "totals": {**self._totals}}
            )

    def _saved(self) -> dict[str, Any]:
        return {"network": self.network, "result": self.result, "optimiser": self.optimiser, "scaler": self.scaler}


def _real_tensors(network: nn.Module) -> list[Tensor]:
    return [tensor for tensor in (*network.parameters(), *network.buffers()) if tensor.is_floating_point()]


def _parts_of(batch: Batch, count: int) -> list[Batch]:
    if count == 1:
        return [batch]
    return list(zip(*(tensor.chunk(count) for tensor in batch), strict=True))
