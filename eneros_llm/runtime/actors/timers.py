"""Callbacks at set times of the site's clock."""

import asyncio
import heapq
from collections.abc import Callable
from itertools import count

from eneros_llm.concurrency import Clock


class Timers:
    def __init__(self, clock: Clock) -> None:
        self._clock, self._numbers = clock, count()
        self._due: list[tuple[float, int, Callable[[], None]]] = []
        self._alarm: asyncio.TimerHandle | None = None

    def at(self, seconds: float, callback: Callable[[], None]) -> None:
        heapq.heappush(self._due, entry := (seconds, next(self._numbers), callback))
        if self._due[0] is entry:
            self._set_alarm()

    def jump(self, until: float) -> bool:
        """Move a standing clock to the next timer, or to `until`. Says whether one was due."""
        is_due = bool(self._due) and self._due[0][0] <= until
        self._clock.jump_to(self._due[0][0] if is_due else until)
        self._fire()
        return is_due

    def close(self) -> None:
        self._due.clear()
        self._set_alarm()

    def _fire(self) -> None:
        now = self._clock.seconds()
        while self._due and self._due[0][0] <= now:
            heapq.heappop(self._due)[2]()
        self._set_alarm()

    def _set_alarm(self) -> None:
        if self._alarm:
            self._alarm.cancel()
        if self._due and not self._clock.jumps:
            wait = (self._due[0][0] - self._clock.seconds()) / self._clock.speed
            self._alarm = asyncio.get_running_loop().call_later(wait, self._fire)
