"""Running CUDA code with no GPU. Fake tensors have a shape, a type and a device, and no values.

So mixing devices raises, as it would on a GPU, and so does reading a value back. `backward` does not run on them.
"""

import weakref
from collections import Counter
from contextlib import contextmanager
from unittest.mock import patch

import torch
from torch._subclasses import FakeTensorMode

CUDA = torch.device("cuda:0")


@contextmanager
def fake_cuda():
    """With CUDA's autocast, which turns itself off where there is no GPU."""
    with (
        patch("torch.cuda.amp.common.amp_definitely_not_available", return_value=False),
        patch("torch.cuda.is_bf16_supported", return_value=True),
        FakeTensorMode(allow_non_fake_inputs=True),
    ):
        yield


def faked(tensor, device=CUDA):
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=device)


def on_fake_cuda(network):
    """As `to` would move it, which cannot put fake tensors in the place of real ones."""
    for module in network.modules():
        for name, weights in module.named_parameters(recurse=False):
            setattr(module, name, torch.nn.Parameter(faked(weights), weights.requires_grad))
        for name, values in module.named_buffers(recurse=False):
            setattr(module, name, faked(values))
    return network


def graded_batch(settings, device, referable, size=512):
    """One of `GradedBatches`, as the loop hands it over. Every eye is referable, or none is."""
    images = settings.batch_size
    across = size // settings.model.map_stride
    every = 3 if settings.model.maps == "absolute" else 1
    with torch._subclasses.fake_tensor.unset_fake_temporarily():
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
