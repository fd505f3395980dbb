"""One training step across processes, with the gradients and batch statistics of the whole batch."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
import torch.distributed as dist
import torch.nn.functional as F
from timm.layers import convert_sync_batchnorm
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.overrides import TorchFunctionMode

Objective = Callable[..., dict[str, Tensor]]


def replicated(network: nn.Module, objective: Objective) -> Objective:
    """DDP goes around the objective, which may call the network twice, or leave part of it unused on one process."""
    on_gpu = next(network.parameters()).is_cuda
    if on_gpu:
        convert_sync_batchnorm(network)
    step = _Step(network, objective, on_gpu)
    return DistributedDataParallel(step, find_unused_parameters=True)


class _Step(nn.Module):
    def __init__(self, network: nn.Module, objective: Objective, on_gpu: bool) -> None:
        super().__init__()
        self.network = network
        self.objective = objective
        self.on_gpu = on_gpu

    def forward(self, *batch: Tensor) -> dict[str, Tensor]:
        with nullcontext() if self.on_gpu else _SharedStatistics():
            return self.objective(*batch)


class _SharedStatistics(TorchFunctionMode):
    """PyTorch's SyncBatchNorm refuses a CPU."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        shared = func is F.batch_norm and kwargs["training"]
        return (_batch_norm if shared else func)(*args, **kwargs or {})


class _Mean(torch.autograd.Function):
    """Over the processes. Its gradient is the same operation."""

    @staticmethod
    def forward(ctx: Any, values: Tensor) -> Tensor:
        share = values.contiguous() / dist.get_world_size()
        dist.all_reduce(share)
        return share

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        return _Mean.forward(ctx, gradients[0])


def _batch_norm(
    x: Tensor, kept_mean: Tensor, kept_variance: Tensor, weight: Tensor, bias: Tensor, **options: float
) -> Tensor:
    mean = _Mean.apply(x.float().mean((0, 2, 3)))
    centred = x.float() - mean[:, None, None]
    variance = _Mean.apply(centred.square().mean((0, 2, 3)))
    count = x[:, 0].numel() * dist.get_world_size()
    kept_mean.lerp_(mean.detach(), options["momentum"])
    kept_variance.lerp_(variance.detach() * count / (count - 1), options["momentum"])
    return (centred * (weight * (variance + options["eps"]).rsqrt())[:, None, None] + bias[:, None, None]).to(x.dtype)
