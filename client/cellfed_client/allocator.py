"""Tune glibc's allocator. By default it maps each round's large buffers anew, and pays a fault a page."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_KEPT_BYTES, _LARGEST_REUSED_BYTES = 2**26, 2**25
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None

REUSE_FREED_MEMORY = {
    "MALLOC_TRIM_THRESHOLD_": str(_KEPT_BYTES),
    "MALLOC_MMAP_THRESHOLD_": str(_LARGEST_REUSED_BYTES),
}
"""The same as `reuse_freed_memory`, as the environment of a program that is not ours."""


def reuse_freed_memory() -> None:
    if _GLIBC:
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, _KEPT_BYTES)
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, _LARGEST_REUSED_BYTES)


def return_freed_memory() -> None:
    if _GLIBC:
        _GLIBC.malloc_trim(0)
