"""Where, and in what precision, to compute."""

import torch

from retiscreen.engine.allocator import keep_freed_memory
from retiscreen.errors import RetiscreenError


def training_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise RetiscreenError(
            "train.device is cuda and this machine has no usable GPU: use the cpu profile, or set train.device=cpu"
        )
    if name == "cpu":
        keep_freed_memory()
    return torch.device(name)


def scoring_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def uses_bfloat16(precision: str, device: torch.device) -> bool:
    if precision != "auto":
        return precision == "bfloat16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
