"""The one training loop."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from retiscreen.errors import RetiscreenError
from retiscreen.parallel import cores
from retiscreen.progress import track

Batch = Sequence[Tensor]
_DECAY_POWER, _MOMENTUM = 0.9, 0.9
_WARM_UP_STEPS, _MAX_GRADIENT_NORM, _AVERAGE_OVER = 30, 2.0, 1 / 8  # the last is a share of the steps so far


@dataclass(frozen=True)
class Recipe:
    steps: int
    optimiser: str
    weight_decay: float
    stabilise: bool
    bfloat16: bool


class Loop:
    """Trains `network`. `result` is the network to keep: its running average, if the recipe stabilises."""

    def __init__(self, network: nn.Module, rates: dict[nn.Parameter, float], recipe: Recipe) -> None:
        self.network, self.recipe = network, recipe
        self.result = copy.deepcopy(network).eval() if recipe.stabilise else network
        groups = [
            {"params": [p for p, own in rates.items() if own == rate and p.requires_grad], "lr": rate}
            for rate in dict.fromkeys(rates.values())
        ]
        self.optimiser: torch.optim.Optimizer = (
            torch.optim.SGD(groups, momentum=_MOMENTUM, weight_decay=recipe.weight_decay)
            if recipe.optimiser == "sgd"
            else torch.optim.AdamW(groups, weight_decay=recipe.weight_decay, fused=True)
        )
        self._schedule = torch.optim.lr_scheduler.LambdaLR(self.optimiser, self.rate_factor)

    def rate_factor(self, step: int) -> float:
        decay = max(0, 1 - step / self.recipe.steps) ** _DECAY_POWER
        return float(min(decay, (step + 1) / _WARM_UP_STEPS) if self.recipe.stabilise else decay)

    def run(
        self, batches: Dataset[Batch], objective: Callable[..., dict[str, Tensor]], what: str
    ) -> Iterator[dict[str, float]]:
        """Yields each step's loss terms. `batches[step]` is that step's batch, whatever the number of workers."""
        device = next(self.network.parameters()).device
        on_gpu = device.type == "cuda"
        workers = min(cores() - 1, 16) if on_gpu else 0
        loader = DataLoader(batches, None, sampler=range(self.recipe.steps), num_workers=workers, pin_memory=on_gpu)
        self.network.train()
        for step, batch in enumerate(track(loader, self.recipe.steps, what)):
            with torch.autocast(device.type, torch.bfloat16, enabled=self.recipe.bfloat16):
                terms = objective(*(tensor.to(device, non_blocking=True) for tensor in batch))
            stacked = torch.stack(list(terms.values()))
            self.optimiser.zero_grad()
            stacked.sum().backward()
            limit = _MAX_GRADIENT_NORM if self.recipe.stabilise else math.inf
            norm = nn.utils.clip_grad_norm_(self.network.parameters(), limit)
            values = torch.cat([stacked.detach(), norm[None]]).tolist()
            if not all(map(math.isfinite, values)):
                raise RetiscreenError(f"the loss stopped being finite at step {step + 1}: lower train.learning_rate")
            self.optimiser.step()
            self._schedule.step()
            if self.recipe.stabilise:
                self._average(1 / (1 + step * _AVERAGE_OVER))
            yield dict(zip(terms, values, strict=False))

    @torch.no_grad()
    def _average(self, weight: float) -> None:
        kept, latest = (
            [t for t in (*m.parameters(), *m.buffers()) if t.is_floating_point()] for m in (self.result, self.network)
        )
        torch._foreach_lerp_(kept, latest, weight)
