"""What all of one supervisor's actors share."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from contextvars import copy_context
from time import monotonic
from typing import TypeVar

from eneros_llm.concurrency import Workers, callers_loop, no_heartbeat
from eneros_llm.domain import StateError, UnreachableError
from eneros_llm.i18n import Text
from eneros_llm.orchestration import Progress, RunManager, SiteServices, in_step
from eneros_llm.orchestration.runs.agent_runs import AgentRuns
from eneros_llm.runtime.actors.alarms import Alarms
from eneros_llm.runtime.actors.results import WaitingRun
from eneros_llm.runtime.actors.scheduler import Scheduler
from eneros_llm.runtime.actors.standing_alarms import Cause
from eneros_llm.runtime.actors.timers import Timers

T = TypeVar("T")

OUTAGE_PAUSE_SECS = 0.5


class ActorResources:
    """The scheduler, the threads, the timers and the alarms of one supervisor."""

    def __init__(
        self, services: SiteServices, runs: RunManager, approve: bool, progress: Progress | None
    ) -> None:
        self.services, self.loop = services, asyncio.get_running_loop()
        self.agent_runs = AgentRuns(services, runs, approve, progress, self.retry_outages)
        context = copy_context()
        context.run(callers_loop.set, self.loop)
        context.run(in_step.set, True)
        self.changed = asyncio.Event()
        """Set whenever the agents may have come to rest."""
        self.scheduler = Scheduler(context, self.changed.set)
        self.workers, self.timers = Workers(services.settings.agent.workers), Timers(services.clock)
        self.alarms = Alarms(services)
        self.waiting_runs: dict[str, WaitingRun] = {}
        self.restarting: set[object] = set()
        self._bus_trouble = ""
        self.is_closing = False
        """Whether the shutdown has begun, so that no timed step starts."""
        self.is_closed = False
        """Whether messages and restarts have ended too."""
        self.closed_at = math.inf

    def close(self) -> None:
        self.is_closing = self.is_closed = True
        self.closed_at = monotonic()

    async def idle(self) -> None:
        while not self.scheduler.is_quiet or (self.restarting and not self.services.clock.jumps):
            self.changed.clear()
            await self.changed.wait()

    async def pass_time_until(self, seconds: float) -> None:
        """Waits until the site's clock reads `seconds`, or jumps a standing one there."""
        clock = self.services.clock
        if not clock.jumps:
            await asyncio.sleep((seconds - clock.seconds()) / clock.speed)
            return
        await self.idle()
        while self.timers.jump(seconds):
            await self.idle()

    async def retry_outages(self, who: str, attempt: Callable[[], Awaitable[T]]) -> T:
        """Retries while a service is unreachable, until the shutdown, with one alarm a cause."""
        causes = set()
        while True:
            try:
                return await attempt()
            except UnreachableError as outage:
                if self.is_closing:
                    raise
                if str(outage) not in causes:
                    causes.add(str(outage))
                    text = Text("it waits, and goes on once this is mended. {why}", why=outage)
                    self.alarms.sound(who, text, cause=Cause())
            with no_heartbeat():
                await asyncio.sleep(OUTAGE_PAUSE_SECS)

    async def notify_bus(self, news: Awaitable[None]) -> None:
        """Awaits a call to the bus. If the bus is away it hears later, and the agents go on."""
        try:
            await news
        except StateError as error:
            if self._bus_trouble != str(error):
                text = Text("agents cannot send messages for now. {why}", why=error)
                self.alarms.sound("cluster", text)
            self._bus_trouble = str(error)
