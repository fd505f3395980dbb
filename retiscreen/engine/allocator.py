"""A setting of the whole process, so only commands and training make it. Loading a model does not."""

import ctypes
import platform

# From glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4
_M_ARENA_MAX = -8


def keep_freed_memory() -> None:
    """glibc hands each large tensor back to the kernel, and faulting it in again can cost more than the arithmetic."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_ARENA_MAX, 1)  # a thread's own arena is handed back regardless
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
