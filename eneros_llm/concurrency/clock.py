"""A site's time, which may run faster than the wall's."""

import math
import time
from datetime import UTC, datetime, timedelta

from eneros_llm.domain import InputError, SiteTime, checked

MAX_SPEED = 1e6


class Clock:
    """A site's clock.

    Args:
        start: The site's time at the start, in UTC if it has no zone. By default, now.
        speed: Site seconds for each real one. At `math.inf` the clock stands still, and
            `Supervisor.run_for` jumps it from one timer to the next.

    Raises:
        InputError: The speed is not above 0, or is finite and above a million.
    """

    @checked
    def __init__(self, start: datetime | None = None, speed: float = 1) -> None:
        if not (0 < speed <= MAX_SPEED or speed == math.inf):
            raise InputError(
                "A clock's speed is above 0 and at most {most:,.0f}, or inf; not {speed!r:.40}.",
                most=MAX_SPEED,
                speed=speed,
            )
        start = start or datetime.now(UTC)
        self.start = start if start.tzinfo else start.replace(tzinfo=UTC)
        self.speed = speed
        self._is_replayed = False
        self._began, self._jumped_to = time.monotonic(), 0.0

    @property
    def jumps(self) -> bool:
        return self.speed == math.inf

    def seconds(self) -> float:
        """Returns the site's seconds since `start`."""
        return self._jumped_to if self.jumps else (time.monotonic() - self._began) * self.speed

    def now(self) -> datetime:
        return self.at(self.seconds())

    def at(self, seconds: float) -> datetime:
        # In UTC, since adding to a local time would skip or repeat the hour at a clock change.
        passed = self.start.astimezone(UTC) + timedelta(seconds=seconds)
        return passed.astimezone(self.start.tzinfo)

    def reading(self) -> SiteTime:
        return SiteTime(at=self.now(), is_replayed=self._is_replayed)

    def set_replayed(self, time: datetime, seconds: float) -> None:
        """Makes a replay's `time` the time at that many seconds."""
        self._is_replayed = True
        self.start = (time.astimezone(UTC) - timedelta(seconds=seconds)).astimezone(time.tzinfo)

    def jump_to(self, seconds: float) -> None:
        self._jumped_to = max(self._jumped_to, seconds)
