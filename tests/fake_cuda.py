"""Running CUDA code with no GPU. Fake tensors have a shape, a type and a device, and no values.

Mixing devices raises, as it would on a GPU. `backward` does not run on them.
"""

import weakref
from collections import Counter
from contextlib import contextmanager
from unittest.mock import patch

import torch
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode, unset_fake_temporarily
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

CUDA = torch.device("cuda:0")
aten = torch.ops.aten


class _Trace(TorchDispatchMode):
    """Work on the host stays real, and what is read back from the GPU is all zeros."""

    def __init__(self):
        super().__init__()
        self.waits = []
        """The operations for which the host would wait for the GPU."""
        self.convolutions = []
        """Each one's images, its type, and whether cuDNN may round it to TF32."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if func.overloadpacket is aten.to:  # inference mode leaves it whole
            with self:
                return func._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
        target = kwargs.get("device")
        from_gpu = any(isinstance(value, FakeTensor) for value in tree_leaves((args, kwargs)))
        if not from_gpu and (target is None or target.type != "cuda"):
            with unset_fake_temporarily():
                return func(*args, **kwargs)
        if func is aten.allclose.default:
            self.waits.append(func)
            return True
        if func is aten._local_scalar_dense.default:
            self.waits.append(func)
            return False if args[0].dtype == torch.bool else 0
        if func is aten._to_copy.default and target is not None and from_gpu != (target.type == "cuda"):
            if from_gpu or not kwargs.get("non_blocking"):
                self.waits.append(func)
            if from_gpu:
                return _zeros_like(args[0], kwargs.get("dtype"))
        if func in (aten.convolution.default, aten.conv2d.default):
            self.convolutions.append((len(args[0]), args[0].dtype, torch.backends.cudnn.allow_tf32))
        return func(*args, **kwargs)


def _zeros_like(fake, dtype=None):
    with unset_fake_temporarily():
        return torch.zeros(fake.shape, dtype=dtype or fake.dtype)


@contextmanager
def fake_cuda():
    """With CUDA's autocast, which turns itself off where there is no GPU."""
    with (
        patch("torch.cuda.amp.common.amp_definitely_not_available", return_value=False),
        patch("torch.cuda.is_bf16_supported", return_value=True),
        FakeTensorMode(allow_non_fake_inputs=True),
        _Trace() as trace,
    ):
        yield trace


def _faked(tensor):
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=CUDA)


def on_fake_cuda(network):
    """As `to` would move it, which cannot put fake tensors in the place of real ones."""
    for module in network.modules():
        for name, weights in list(module.named_parameters(recurse=False)):
            setattr(module, name, torch.nn.Parameter(_faked(weights), weights.requires_grad))
        for name, values in list(module.named_buffers(recurse=False)):
            setattr(module, name, _faked(values))
    return network


@contextmanager
def moving_networks():
    """For code that calls `to` itself."""
    to = torch.nn.Module.to

    def moved(network, *arguments, **options):
        return on_fake_cuda(network) if arguments == (CUDA,) else to(network, *arguments, **options)

    with patch("torch.nn.Module.to", moved):
        yield


def graded_batch(settings, device, referable, size=512):
    """One of `GradedBatches`, as the loop hands it over. Every eye is referable, or none is."""
    images = settings.batch_size
    across = size // settings.model.map_stride
    every = 3 if settings.model.maps == "absolute" else 1
    second_view = referable * every * (torch.arange(images) % every == 0).float()
    crops = torch.empty(images, size, size, 4, dtype=torch.uint8, device=device).permute(0, 3, 1, 2)
    steps, biases = torch.empty(2, images, 4, device=device)
    return crops, steps, second_view, biases, torch.empty(images, 1, across, across, device=device)


class _Saved:
    """Bytes that autograd holds. Tensors that share their memory count once."""

    def __init__(self):
        self.peak = 0
        self._holders = Counter()
        self._bytes = 0

    def keep(self, tensor):
        storage = tensor.untyped_storage()
        key = storage._cdata, storage.nbytes()
        self._count(key, 1)

        def held(tensor=tensor.detach()):  # noqa: B008
            return tensor

        weakref.finalize(held, self._count, key, -1)
        return held

    def _count(self, key, change):
        was_held = self._holders[key] > 0
        self._holders[key] += change
        self._bytes += key[1] * ((self._holders[key] > 0) - was_held)
        self.peak = max(self.peak, self._bytes)


@contextmanager
def saved_for_backward():
    saved = _Saved()
    with torch.autograd.graph.saved_tensors_hooks(saved.keep, lambda held: held()):
        yield saved
