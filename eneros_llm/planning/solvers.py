"""Runs compiled solvers so that their work ends safely once nobody waits for its result."""

import atexit
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import highspy

from eneros_llm.concurrency import abandonment_check, preemption_point

_EXIT_SECS = 10.0
_solving: list[threading.Thread] = []


@contextmanager
def in_solver() -> Iterator[None]:
    """Marks a block that Python waits for at its exit, which a returning solver would abort."""
    _solving.append(thread := threading.current_thread())
    try:
        yield
    finally:
        _solving.remove(thread)


@atexit.register
def _wait_for_solvers() -> None:
    ends = time.monotonic() + _EXIT_SECS
    for thread in [*_solving]:
        thread.join(max(ends - time.monotonic(), 0))


def run_highs(highs: highspy.Highs) -> None:
    """Solves the model. If its job is abandoned, the search ends and `CancelledError` is raised."""
    if is_abandoned := abandonment_check():

        def interrupt(event: Any) -> None:
            if is_abandoned():
                event.interrupt()

        highs.cbMipInterrupt.subscribe(interrupt)
    with in_solver():
        highs.run()
    preemption_point()
