"""Where, and in what precision, to compute."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import torch

from retiscreen.engine.allocator import keep_freed_memory
from retiscreen.errors import RetiscreenError

FREE_MEMORY = "stop the other programs that use it"
_DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
# In the words of torch's and CUDA's allocators, of cuBLAS and cuDNN, and of the CPU's allocator.
_NO_MEMORY = re.compile("out of memory|ALLOC_FAILED|ALLOCATION_FAILED|can't allocate memory")


def training_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise RetiscreenError(
            "the device is set to cuda and this machine has no usable GPU: `retiscreen doctor` says why. "
            "Apple's GPU is not used"
        )
    if name == "cpu":
        keep_freed_memory()
    return torch.device(name)


def scoring_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def training_dtype(precision: str, device: torch.device) -> torch.dtype:
    if precision != "auto":
        return _DTYPES[precision]
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32


def computing_in(dtype: torch.dtype, device: torch.device) -> torch.autocast:
    if dtype == torch.float32:
        return torch.autocast(device.type, enabled=False)
    return torch.autocast(device.type, dtype)


def true_float32() -> AbstractContextManager[None]:
    """By default, cuDNN rounds the inputs of a float32 convolution to TF32's 10 bits. This holds for every thread."""
    return torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)


@contextmanager
def if_out_of_memory(remedy: str = FREE_MEMORY) -> Iterator[None]:
    """Running out of memory becomes one line, with the remedy."""
    try:
        yield
    except RuntimeError as error:
        if not _NO_MEMORY.search(str(error)):
            raise
        where = "this machine" if "CPUAllocator" in str(error) else "the GPU"
        raise RetiscreenError(f"{where} ran out of memory: {remedy}") from None
