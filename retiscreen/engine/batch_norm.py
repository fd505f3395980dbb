"""BatchNorm with the statistics of the whole batch, of which each process holds an equal part."""

from typing import Any

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode


class SharedStatistics(TorchFunctionMode):
    """Meanwhile, every BatchNorm that is training shares its statistics.

    PyTorch's SyncBatchNorm refuses a CPU. On a GPU it waits for the host in every layer, to look for empty parts.
    """

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is not F.batch_norm or not kwargs["training"]:
            return func(*args, **kwargs or {})
        arguments = (*args, *(kwargs[name] for name in ("weight", "bias", "momentum", "eps")))
        return FusedBatchNorm.apply(*arguments) if args[0].is_cuda else _batch_norm(*arguments)


class FusedBatchNorm(torch.autograd.Function):
    """By the five CUDA kernels that SyncBatchNorm uses."""

    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        kept_mean: Tensor,
        kept_variance: Tensor,
        weight: Tensor,
        bias: Tensor,
        momentum: float,
        eps: float,
    ) -> Tensor:
        x = _dense(x)
        processes = dist.get_world_size()
        own = torch.stack(torch.batch_norm_stats(x, eps))
        by_process = own.new_zeros(2, processes, x.shape[1])
        by_process[:, dist.get_rank()] = own
        dist.all_reduce(by_process)
        means, inverse_deviations = by_process
        counts = own.new_full((processes,), x.numel() // x.shape[1])
        mean, inverse_deviation = torch.batch_norm_gather_stats_with_counts(
            x, means, inverse_deviations, kept_mean, kept_variance, momentum, eps, counts
        )
        ctx.save_for_backward(x, mean, inverse_deviation, weight, counts.int())
        return torch.batch_norm_elemt(x, weight, bias, mean, inverse_deviation, eps)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        x, mean, inverse_deviation, weight, counts = ctx.saved_tensors
        layer = (_dense(gradients[0]), x, mean, inverse_deviation, weight)
        *own_sums, by_weight, by_bias = torch.batch_norm_backward_reduce(*layer, True, True, True)
        sums = torch.stack(own_sums)
        dist.all_reduce(sums)
        by_input = torch.batch_norm_backward_elemt(*layer, sums[0], sums[1], counts)
        return by_input, None, None, by_weight, by_bias, None, None


def _dense(x: Tensor) -> Tensor:
    return x if x.is_contiguous(memory_format=torch.channels_last) else x.contiguous()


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
    x: Tensor, kept_mean: Tensor, kept_variance: Tensor, weight: Tensor, bias: Tensor, momentum: float, eps: float
) -> Tensor:
    mean = _Mean.apply(x.float().mean((0, 2, 3)))
    centred = x.float() - mean[:, None, None]
    variance = _Mean.apply(centred.square().mean((0, 2, 3)))
    count = x[:, 0].numel() * dist.get_world_size()
    kept_mean.lerp_(mean.detach(), momentum)
    kept_variance.lerp_(variance.detach() * count / (count - 1), momentum)
    return (centred * (weight * (variance + eps).rsqrt())[:, None, None] + bias[:, None, None]).to(x.dtype)
