"""glibc keeps the holes that freed tensors leave, and often cannot fit the next ones in them."""

import ctypes
import platform


def return_freed_memory() -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
