"""Holds BLAS to one thread while outages are solved.

The blocks of a grid's factors are tiny. BLAS's threads gain nothing on them, and where the cores
are busy, as a study keeps them, they wait on each other and make a solve four times as slow.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import LibController, ThreadpoolController

_lock, _limit, _holders = threading.Lock(), ExitStack(), 0


@cache
def _libraries() -> list[LibController]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Holds BLAS to one thread. The setting is the process's, so the last to leave restores it."""
    global _holders
    with _lock:
        if not _holders:
            for library in _libraries():
                _limit.callback(library.set_num_threads, library.num_threads)
                library.set_num_threads(1)
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()
