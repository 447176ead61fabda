"""Giving freed memory back to the system."""

import ctypes
import platform


def trim() -> None:
    """glibc keeps freed weights in its heap unless it is asked to give them back."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
