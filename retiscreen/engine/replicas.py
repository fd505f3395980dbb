"""One training step across processes, with the gradients and batch statistics of the whole batch."""

from collections.abc import Callable

from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from retiscreen.engine.batch_norm import SharedStatistics

Terms = dict[str, Tensor]
"""The parts of a loss, by name."""
Objective = Callable[..., Terms]


def replicated(network: nn.Module, objective: Objective) -> Objective:
    """DDP goes around the objective, which may call the network twice, or leave part of it unused on one process."""
    return DistributedDataParallel(_Step(network, objective), find_unused_parameters=True)


class _Step(nn.Module):
    def __init__(self, network: nn.Module, objective: Objective) -> None:
        super().__init__()
        self.network = network
        self.objective = objective

    def forward(self, *batch: Tensor) -> Terms:
        with SharedStatistics():
            terms = self.objective(*batch)
        # DDP shares the gradients once the last backward pass reaches a parameter, and after `Loop.backward` no term
        # may lead to one.
        parameter = next(parameter for parameter in self.network.parameters() if parameter.requires_grad)
        name = next(iter(terms))
        return terms | {name: terms[name] + 0 * parameter.sum()}
