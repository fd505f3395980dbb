"""Where, and in what precision, to compute."""

import ctypes
import platform

import torch

from retiscreen.errors import RetiscreenError

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # from glibc's malloc.h


def training_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise RetiscreenError(
            "train.device is cuda and this machine has no usable GPU: use the cpu profile, or set train.device=cpu"
        )
    if name == "cpu":
        keep_freed_memory()
    return torch.device(name)


def scoring_device() -> torch.device:
    keep_freed_memory()
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def uses_bfloat16(precision: str, device: torch.device) -> bool:
    if precision != "auto":
        return precision == "bfloat16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu._is_avx512_bf16_supported())


def keep_freed_memory() -> None:
    """glibc hands each large tensor back to the kernel, and faulting it in again can cost more than the arithmetic."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_ARENA_MAX, 1)  # a thread's own arena is handed back regardless
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
