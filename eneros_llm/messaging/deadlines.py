"""Time-outs for requests. Nearly all are answered first, so they share one timer for each loop."""

import asyncio
import math
from functools import lru_cache
from time import monotonic

from eneros_llm.messaging.mailbox import wake

_FINEST_SECS = 0.01


class Deadlines:
    def __init__(self) -> None:
        self.due: dict[asyncio.Future[None], float] = {}
        """Each waiter's deadline. Whoever adds a waiter takes it out again."""
        self._next_check = math.inf

    def add(self, waiter: asyncio.Future[None], seconds: float) -> None:
        self.due[waiter] = when = monotonic() + seconds
        if when < self._next_check:
            self._schedule(when)

    def _schedule(self, when: float) -> None:
        self._next_check = when
        asyncio.get_running_loop().call_later(when - monotonic(), self._wake_due, when)

    def _wake_due(self, planned_for: float) -> None:
        if planned_for != self._next_check:
            return  # an earlier check has taken its place
        now, self._next_check = monotonic(), math.inf
        for waiter, when in self.due.items():
            if when <= now:
                wake(waiter)
        if later := [when for when in self.due.values() if when > now]:
            self._schedule(max(min(later), now + _FINEST_SECS))


@lru_cache(8)
def deadlines_on(loop: asyncio.AbstractEventLoop) -> Deadlines:
    return Deadlines()
