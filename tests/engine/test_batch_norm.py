"""`FusedBatchNorm` calls kernels that exist only for CUDA. Here they are written out for a CPU and the meta device.

PyTorch's own SyncBatchNorm runs on them too, which shows that they are as PyTorch means them.
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch.nn.modules._functions import SyncBatchNorm

from retiscreen.engine.batch_norm import FusedBatchNorm

CELLS = (0, 2, 3)
PROCESSES = 2


def wide(values):
    return values[:, None, None]


def batch_norm_stats(x, eps):
    return x.mean(CELLS), (x.var(CELLS, correction=0) + eps).rsqrt()


def batch_norm_gather_stats_with_counts(x, means, invstds, kept_mean, kept_variance, momentum, eps, counts):
    total = counts.sum()
    mean = counts @ means / total
    variance = counts @ (invstds**-2 - eps + (means - mean) ** 2) / total
    kept_mean.lerp_(mean, momentum)
    kept_variance.lerp_(variance * total / (total - 1), momentum)
    return mean, (variance + eps).rsqrt()


def batch_norm_elemt(x, weight, bias, mean, invstd, eps):
    return (x - wide(mean)) * wide(invstd * weight) + wide(bias)


def batch_norm_backward_reduce(dy, x, mean, invstd, weight, *wanted):
    sum_dy_xmu = (dy * (x - wide(mean))).sum(CELLS)
    return dy.sum(CELLS), sum_dy_xmu, sum_dy_xmu * invstd, dy.sum(CELLS)


def batch_norm_backward_elemt(dy, x, mean, invstd, weight, sum_dy, sum_dy_xmu, counts):
    assert counts.dtype == torch.int32
    correction = wide(sum_dy) + (x - wide(mean)) * wide(invstd**2 * sum_dy_xmu)
    return (dy - correction / counts.sum()) * wide(invstd * weight)


@pytest.fixture(autouse=True)
def kernels():
    """Registered under their names, so the arguments are checked against the real signatures."""
    written = [function for name, function in globals().items() if name.startswith("batch_norm_")]
    with torch.library._scoped_library("aten", "IMPL") as library:
        for function in written:
            library.impl(function.__name__, function, "CPU")
            library.impl(function.__name__, function, "Meta")
        yield


def ours(x, weight, bias, kept_mean, kept_variance):
    return FusedBatchNorm.apply(x, kept_mean, kept_variance, weight, bias, 0.1, 1e-5)


def pytorchs(x, weight, bias, kept_mean, kept_variance):
    group = SimpleNamespace(_get_backend_name=lambda: "gloo")
    return SyncBatchNorm.apply(x, weight, bias, kept_mean, kept_variance, 1e-5, 0.1, group, PROCESSES)


def whole(x, weight, bias, kept_mean, kept_variance):
    return F.batch_norm(x, kept_mean, kept_variance, weight, bias, True, 0.1, 1e-5)


def through(layer, x, dy):
    x = x.detach().requires_grad_()
    weight, bias, kept_mean, kept_variance = torch.linspace(0.5, 2, 12, device=x.device).view(4, 3).clone().unbind()
    learned = [values.clone().requires_grad_() for values in (weight, bias)]
    kept = [kept_mean.clone(), kept_variance.clone()]
    y = layer(x, *learned, *kept)
    return y, *torch.autograd.grad(y, [x, *learned], dy), *kept


def on_threads(layer, x, dy, monkeypatch):
    """Each thread is a process, with its part of the batch."""
    own = threading.local()
    barrier = threading.Barrier(PROCESSES, timeout=60)
    posted = [None] * PROCESSES

    def exchanged(values):
        posted[own.rank] = values.clone()
        barrier.wait()
        everyone = list(posted)
        barrier.wait()
        return everyone

    def all_gather(out, values, *_, **__):
        out[:] = exchanged(values)

    def process(rank):
        own.rank = rank
        return through(layer, x.chunk(PROCESSES)[rank], dy.chunk(PROCESSES)[rank])

    monkeypatch.setattr(dist, "get_rank", lambda: own.rank)
    monkeypatch.setattr(dist, "get_world_size", lambda: PROCESSES)
    monkeypatch.setattr(dist, "all_reduce", lambda values, *_, **__: values.copy_(sum(exchanged(values))))
    monkeypatch.setattr(dist, "all_gather", all_gather)
    with ThreadPoolExecutor(PROCESSES) as pool:
        return list(zip(*pool.map(process, range(PROCESSES)), strict=True))


@pytest.mark.parametrize("layer", [ours, pytorchs])
def test_the_parts_get_the_result_and_gradients_of_the_whole_batch(layer, monkeypatch):
    torch.manual_seed(0)
    x = torch.randn(4, 3, 5, 5) + torch.arange(4.0).view(4, 1, 1, 1)
    dy = torch.randn(4, 3, 5, 5)
    y, by_input, by_weight, by_bias, kept_means, kept_variances = on_threads(layer, x, dy, monkeypatch)
    joined = torch.cat(y), torch.cat(by_input), sum(by_weight), sum(by_bias), kept_means[1], kept_variances[0]
    torch.testing.assert_close(joined, through(whole, x, dy))


def test_ours_reads_nothing_back_where_pytorchs_does(monkeypatch):
    """A tensor on the meta device has no values, so asking for one raises."""
    x = torch.empty(4, 3, 5, 5, device="meta")
    assert on_threads(ours, x, x, monkeypatch)[1][0].shape == (2, 3, 5, 5)
    with pytest.raises((NotImplementedError, RuntimeError), match="nonzero"):
        on_threads(pytorchs, x, x, monkeypatch)
