"""Importing timm without PyTorch's compiler, which is nearly half of the time that it takes to score one photograph."""

import importlib
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch

_COMPILER_UTILITIES = "torch._dynamo.utils"


def import_timm_without_the_compiler() -> None:
    """Only for a process that will compile nothing: timm's marks of what not to compile are lost.

    torchvision imports a function of the compiler, and timm uses one of its decorators. Both get stand-ins for as long
    as the import takes.
    """
    if _COMPILER_UTILITIES in sys.modules:
        return
    disable = torch.compiler.disable
    torch.compiler.disable = _unchanged  # type: ignore[assignment]
    sys.modules[_COMPILER_UTILITIES] = _Deferred(_COMPILER_UTILITIES)
    try:
        importlib.import_module("timm")
    finally:
        del sys.modules[_COMPILER_UTILITIES]
        torch.compiler.disable = disable


def _unchanged(function: Callable[..., Any]) -> Callable[..., Any]:
    return function


class _Deferred(ModuleType):
    """Its functions import the real module when they are called."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("__"):
            raise AttributeError(name)
        return lambda *args, **kwargs: getattr(importlib.import_module(self.__name__), name)(*args, **kwargs)
