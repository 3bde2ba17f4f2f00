"""Runs a supervisor's replay. In a cluster only one worker does, and another goes on with it."""

import asyncio
import math
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from functools import partial

from eneros_llm.concurrency import aside, holding
from eneros_llm.domain import EnerosError, InputError, Replay, UnreachableError
from eneros_llm.ledger import LeaseTerm, current_term
from eneros_llm.orchestration import Progress, SiteServices
from eneros_llm.runtime.actors.resources import ActorResources
from eneros_llm.runtime.replay.player import WORLD, ReplayPlayer
from eneros_llm.runtime.replay.script import is_scripted

_LOOK_SECS = 0.05


class ReplayDriver:
    def __init__(self, services: SiteServices, replay: Replay, progress: Progress | None) -> None:
        self._services, self._progress = services, progress
        self._first: ReplayPlayer | None = ReplayPlayer(services, replay, progress)
        self._is_scripted = is_scripted(replay)
        self.world: ReplayPlayer | None = None
        """The latest that has begun."""
        self.is_on = self._was_cut_short = False
        self._pace: asyncio.Task[None] | None = None

    async def begin(self, term: LeaseTerm | None = None) -> None:
        world = self._first or await aside(
            lambda: ReplayPlayer(self._services, Replay(), self._progress)
        )
        with holding(current_term, term):
            await aside(world.begin)
            self._context = copy_context()
        self.world, self._first, self.is_on = world, None, True

    def keep_pace(self, resources: ActorResources) -> None:
        if self.world and self.is_on and not (self._pace or self._services.clock.jumps):
            self._pace = asyncio.create_task(
                _keep_pace(self.world, resources), context=self._context
            )

    async def run_for(self, resources: ActorResources, seconds: float) -> None:
        until, self._was_cut_short = self._services.clock.seconds() + seconds, True
        if self.world and self.is_on and self._services.clock.jumps:
            await _jump(self.world, resources, until)
        else:
            await resources.pass_time_until(until)
        self._was_cut_short = False

    async def finish(self) -> None:
        """Unless a `run_for` was cut short: then the same script goes on from its bookmark."""
        if self.world and self.is_on and self._is_scripted and not self._was_cut_short:
            if self._pace:  # so that no bookmark comes after
                await self._pace
            with suppress(UnreachableError):
                await aside(self.world.finish)

    def leave_to_another(self) -> None:
        """Should its turn come, it starts from wherever the plant is by then."""
        if self._first and self._is_scripted:
            raise InputError(
                "Another worker is replaying this site, so this one can take no start and no "
                "faults. Leave them out, and use `eneros fault`."
            )
        self._first = None

    def end(self, resources: ActorResources | None = None) -> None:
        """With `resources` to sound the alarm on, it has been cut short."""
        if resources and self.is_on and self._is_scripted:
            resources.alarms.sound(WORLD, "its lease ran out, so the rest of its script is dropped")
            self._is_scripted = False
        if self._pace:
            self._pace.cancel()
        self._pace, self.is_on = None, False


async def _keep_pace(world: ReplayPlayer, resources: ActorResources) -> None:
    """With a running clock. The world waits for no agent."""
    clock = resources.services.clock
    try:
        while not resources.is_closing:
            await _patiently(world.advance, resources)
            await _patiently(world.keep_score, resources)
            await asyncio.sleep(min((world.next_due - clock.seconds()) / clock.speed, _LOOK_SECS))
    except EnerosError as error:
        resources.alarms.sound(WORLD, f"the replay has stopped: {error}")


async def _jump(world: ReplayPlayer, resources: ActorResources, until: float) -> None:
    """With a standing clock. Time passes only while all agents are idle."""
    while True:
        await resources.idle()
        await _patiently(world.keep_score, resources)
        # The world moves first, so that a timer of the same moment finds the new loads.
        if resources.timers.jump(min(until, math.nextafter(world.next_due, -math.inf))):
            continue
        if world.next_due > until:
            break
        resources.services.clock.jump_to(world.next_due)
        await _patiently(world.advance, resources)
    await _patiently(world.keep_score, resources)


async def _patiently(work: Callable[[], None], resources: ActorResources) -> None:
    await resources.despite_outages(WORLD, partial(aside, work))
