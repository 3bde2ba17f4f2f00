"""Returns freed memory to the system. glibc keeps it, so a long run would seem to leak."""

import ctypes
import sys


def return_free_memory() -> None:
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
