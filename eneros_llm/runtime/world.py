"""Plays a replay on the plant and on an untended copy, and keeps the score of both."""

import asyncio
import heapq
import math
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count

from eneros_llm.domain import (
    EnerosError,
    InputError,
    Ref,
    Replay,
    ReplayReport,
    Scenario,
    Score,
    UnreachableError,
)
from eneros_llm.grid import Playback, Profiles, read_history
from eneros_llm.orchestration import Host, Progress, refuse_inside_a_step
from eneros_llm.pacing import aside
from eneros_llm.planning.scheduling.prices import Prices
from eneros_llm.planning.scoring import accrued, hourly_score
from eneros_llm.runtime.floor import Floor

WORLD = "replay"
_LOOK_SECS, _OUTAGE_PAUSE_SECS = 0.05, 0.5


class World:
    """Its plain methods block, and take one caller at a time."""

    def __init__(self, host: Host, replay: Replay, progress: Progress | None) -> None:
        refuse_inside_a_step()
        if not isinstance(replay, Replay):
            raise InputError(f"`replay` takes a Replay(...), not {replay!r:.60}.")
        self._host, self._replay, self._tell = host, replay, progress or (lambda _: None)
        for element in replay.faults:
            host.gateway.check_scenario(Scenario(fault=element))
        network, reached = host.gateway.network, host.gateway.snapshot().status.time
        self._playback = None
        if replay.start or network.filed.get("profiles"):
            self._playback = Playback(network, Profiles(network.filed))
        self._start = self._playback and self._playback.starting(replay.start, reached)
        path = host.settings.data.prices
        self._prices = read_history(path, "price") if path else None
        self._price: float | None = None
        self._due: list[tuple[float, int, Callable[[], None]]] = []
        self._numbers, self._revision = count(), -1
        self._totals = self._rates = (Score(), Score())

    def begin(self) -> None:
        """Sets the site's time to the replay's, and the loads to that time's."""
        clock = self._host.clock
        self._zero = self._scored_to = clock.seconds()
        if self._start:
            clock._set(self._start, self._zero)
        self._began = clock.at(self._zero)
        self._untended = self._host.gateway.untended()
        if self._start:
            self._measure(self._start)
        if self._prices:
            self._reprice(self._zero)
        for element, after in self._replay.faults.items():
            self._at(self._zero + after.total_seconds(), partial(self._fault, element, after))
        self.keep_score()

    @property
    def next_due(self) -> float:
        """In the clock's seconds."""
        return self._due[0][0] if self._due else math.inf

    async def keep_pace(self, floor: Floor) -> None:
        """With a running clock. The world waits for no agent."""
        clock = self._host.clock
        try:
            while not floor.is_closing:
                try:
                    await aside(self.advance)
                    await aside(self.keep_score)
                except UnreachableError:
                    await asyncio.sleep(_OUTAGE_PAUSE_SECS)
                await asyncio.sleep(
                    min((self.next_due - clock.seconds()) / clock.speed, _LOOK_SECS)
                )
        except EnerosError as error:
            floor.alarms.sound(WORLD, f"the replay has stopped: {error}")

    def advance(self) -> None:
        """The next event befalls both plants, if it is due."""
        if (due := self.next_due) <= self._host.clock.seconds():
            self.keep_score(due)
            event = heapq.heappop(self._due)
            try:
                event[2]()
            except UnreachableError:
                heapq.heappush(self._due, event)
                raise
            self._revision = -1
            self.keep_score(due)

    def keep_score(self, now: float | None = None) -> None:
        """Books the time since the last look at the rates seen then, and looks again."""
        now = min(self._host.clock.seconds(), self.next_due) if now is None else now
        hours, self._scored_to = max(now - self._scored_to, 0) / 3600, max(now, self._scored_to)
        ours, theirs = map(partial(accrued, hours=hours), self._totals, self._rates)
        self._totals = ours, theirs
        if (grid := self._host.gateway.snapshot()).revision != self._revision:
            alone = self._rates[1]
            if self._revision < 0:
                alone = hourly_score(self._untended.snapshot(), self._price)
            self._revision, self._rates = grid.revision, (hourly_score(grid, self._price), alone)

    def report(self) -> ReplayReport:
        ours, theirs = self._totals
        end = self._host.clock.at(self._scored_to)
        return ReplayReport(start=self._began, end=end, with_agents=ours, left_alone=theirs)

    def _at(self, seconds: float, event: Callable[[], None]) -> None:
        heapq.heappush(self._due, (seconds, next(self._numbers), event))

    def _measure(self, time: datetime) -> None:
        assert self._playback
        self._host.gateway.measure(measurement := self._playback.at(time), WORLD)
        self._untended.measure(measurement)
        if following := self._playback.after(time):
            since = following.astimezone(UTC) - self._began.astimezone(UTC)
            self._at(self._zero + since.total_seconds(), partial(self._measure, following))

    def _reprice(self, seconds: float) -> None:
        assert self._prices
        prices = Prices.of(self._prices, self._host.clock.at(seconds), hours=0)
        self._price = float(prices.per_mwh[0]) if prices.covers_now else None
        hours = prices.hours_ahead[0] + prices.step_hours * prices.covers_now
        if hours > 0:
            # A millisecond late, so that rounding cannot leave it in the period before.
            self._at(then := seconds + 3600 * hours + 1e-3, partial(self._reprice, then))

    def _fault(self, element: Ref, after: timedelta) -> None:
        self._host.gateway.suffer(Scenario(fault=element), None, WORLD, self._tell)
        self._untended.fault(element)
        if (repair := self._replay.repair_after) is not None:
            self._at(self._zero + (after + repair).total_seconds(), partial(self._repair, element))

    def _repair(self, element: Ref) -> None:
        with suppress(InputError):  # an operator has reported the repair already
            self._host.gateway.finish_work(element, WORLD)
        self._untended.repair(element)
