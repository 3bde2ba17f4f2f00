"""Marks the work that goes before all other: an emergency's, and whatever holds a lock."""

import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from eneros_llm.concurrency.caller import context_value

EMERGENCY_PRIORITY = 100
_LINGER_SECS = 0.05

is_uninterrupted: ContextVar[bool] = ContextVar("is_uninterrupted", default=False)


class _Emergency:
    """Tracks whether an emergency is on. Python runs one thread at a time, so other work pauses."""

    def __init__(self) -> None:
        self._lock, self._holders, self._until = threading.Lock(), set[object](), 0.0
        self._over = threading.Event()
        self._over.set()

    @property
    def is_on(self) -> bool:
        return bool(self._holders) or time.monotonic() < self._until

    def hold(self, holder: object) -> None:
        with self._lock:
            self._holders.add(holder)
            self._over.clear()

    def release(self, holder: object) -> None:
        with self._lock:
            if holder in self._holders:
                self._holders.remove(holder)
                self._until = time.monotonic() + _LINGER_SECS
            if not self._holders:
                self._over.set()

    def wait(self, seconds: float) -> None:
        if self._over.wait(seconds):
            time.sleep(max(self._until - time.monotonic(), 0))


emergency = _Emergency()


@contextmanager
def as_emergency() -> Iterator[None]:
    """Pauses all the process's less urgent work until a moment after this block."""
    emergency.hold(holder := object())
    try:
        yield
    finally:
        emergency.release(holder)


def uninterrupted() -> AbstractContextManager[None]:
    """Keeps a block from being preempted or stopped, as a commit or a lock's holder needs."""
    return context_value(is_uninterrupted, True)
