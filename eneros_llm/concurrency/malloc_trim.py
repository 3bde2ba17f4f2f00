"""glibc keeps what each thread has freed, so a process that runs for weeks would seem to leak."""

import ctypes
import sys


def return_free_memory() -> None:
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
