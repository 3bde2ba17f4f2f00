"""Runs agents on the running loop, from their start to a drained shutdown."""

import asyncio
import math
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from datetime import timedelta
from typing import Self, cast

from eneros_llm.agents import Agent, subscriptions_of
from eneros_llm.concurrency import run_brief, supervising
from eneros_llm.domain import (
    Alarm,
    ConflictError,
    InputError,
    Replay,
    ReplayReport,
    StateError,
    UnreachableError,
    checked,
    suggest,
)
from eneros_llm.ledger import ThreadBusyError
from eneros_llm.orchestration import Progress, RunManager, SiteServices, refuse_inside_a_step
from eneros_llm.runtime.actors.actor import Actor, start_actors
from eneros_llm.runtime.actors.health import Health
from eneros_llm.runtime.actors.resources import ActorResources
from eneros_llm.runtime.cluster.assignment import Assignment
from eneros_llm.runtime.cluster.study_worker import serve_studies
from eneros_llm.runtime.placement import admit_agents
from eneros_llm.runtime.plant_events import EventWatch
from eneros_llm.runtime.replay.driver import ReplayDriver
from eneros_llm.runtime.run_watch import RunWatch
from eneros_llm.runtime.supervised import Supervised
from eneros_llm.runtime.watchdogs import watch_heartbeats, watch_ledger


class Supervisor:
    """Runs agents as actors while it is entered with `async with`. `Site.supervise` makes one."""

    def __init__(
        self,
        services: SiteServices,
        runs: RunManager,
        agents: Iterable[Agent],
        approve: bool,
        progress: Progress | None,
        replay: Replay | None,
    ) -> None:
        self._services, self._options, self._first = services, (runs, approve, progress), [*agents]
        self._timeout = services.settings.agent.heartbeat_timeout_secs
        self._held = ExitStack()
        self._actors: dict[str, Actor] = {}
        self._events, self._opened = EventWatch(services), cast(ActorResources | None, None)
        self._replay = None if replay is None else ReplayDriver(services, replay, progress)
        self._assignment: Assignment | None = None

    async def __aenter__(self) -> Self:
        services = self._services
        if self._opened:
            raise InputError("A supervisor runs once. Call `site.supervise` again.")
        locks = services.checkpoints
        alone = locks.driving_here if services.leases else locks.driving
        try:
            self._held.enter_context(alone("supervisor"))
        except ThreadBusyError:
            raise InputError(
                "A site has one supervisor at a time, and one is running, here or in another "
                "process. Stop it, or add agents to it with `add`. For several, set [cluster]."
            ) from None
        self._opened = resources = ActorResources(services, *self._options)
        self._held.enter_context(supervising(resources.loop))
        self._rounds = [asyncio.create_task(watch_heartbeats(resources, self._check_term))]
        self._runs = RunWatch(resources, self._actors, lambda: [*self.team])
        try:
            await run_brief(self._runs.begin)
            if services.leases:
                self._assignment = Assignment(
                    services.leases, resources, self._events, self._replay, self._actors
                )
                await run_brief(self._events.poll)
            elif self._replay:
                await self._replay.begin()
            await self.add(*self._first)
            await run_brief(self._runs.follow_earlier_runs)
            services.gateway.on_event.append(self._try_poll)
            self._held.callback(services.gateway.on_event.remove, self._try_poll)
            await run_brief(self._events.poll)
        except BaseException:
            await self._halt()
            raise
        self._rounds.append(asyncio.create_task(watch_ledger(resources, self._events, self._runs)))
        if relay := services.exchange.relay:
            network, safety = services.gateway.network, services.settings.safety
            helping = serve_studies(relay.studies, network, safety, resources.workers)
            self._rounds.append(asyncio.create_task(helping))
        if self._assignment:
            self._rounds.append(asyncio.create_task(self._assignment.keep_balanced()))
        elif self._replay:
            self._replay.start_pacing(resources)
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if kind is None or issubclass(kind, Exception):
                await self._drain()
            if kind is None and self._replay:
                await self._replay.finish()
        finally:
            await self._halt()

    def __getitem__(self, name: str) -> Supervised:
        if name not in self._actors:
            hint = suggest(str(name), self._actors)
            raise InputError(
                "No supervised agent is called {name!r:.60}. {hint}", name=name, hint=hint
            )
        return Supervised(self._actors[name])

    def __iter__(self) -> Iterator[Supervised]:
        return map(Supervised, [*self._actors.values()])

    def __len__(self) -> int:
        return len(self._actors)

    def health(self) -> dict[str, Health]:
        return {each.name: each.health() for each in self}

    @property
    def alarms(self) -> list[Alarm]:
        """The latest alarms, oldest first. The audit has them all."""
        return [*self._resources.alarms.latest]

    @checked
    async def add(self, *agents: Agent) -> None:
        """Start all of them or, if one is refused, none. Returns once each has run `on_init`."""
        services, resources = self._services, self._resources
        members = admit_agents(agents, services)
        kinds = {proposer.name: subscriptions_of(agent) for agent, proposer in members}
        if resources.is_closing:
            raise InputError("The supervisor is shutting down, and starts no more agents.")
        if relay := services.exchange.relay:
            await resources.notify_bus(relay.enrol(kinds))
        if self._assignment:
            await self._assignment.add(members)
            return
        actors = [Actor(agent, proposer, resources) for agent, proposer in members]
        self._actors |= {actor.name: actor for actor in actors}
        for started in await start_actors(actors, resources):
            await started

    async def idle(self) -> None:
        """Wait until no agent has anything to do but wait for its timer."""
        refuse_inside_a_step()
        await self._resources.idle()

    @checked
    async def run_for(self, seconds: float | timedelta) -> None:
        """Let that much site time pass."""
        clock = self._services.clock
        seconds = seconds.total_seconds() if isinstance(seconds, timedelta) else seconds
        if not 0 <= seconds < math.inf:
            raise InputError(
                "Give the time as seconds from 0 up, not as {given!r:.40}.", given=seconds
            )
        if clock.jumps:
            refuse_inside_a_step()
        if self._replay:
            await self._replay.run_for(self._resources, seconds)
        else:
            await self._resources.pass_time_until(clock.seconds() + seconds)

    def report(self) -> ReplayReport:
        """Return the replay's score so far, beside that of a grid that was left alone."""
        if not (self._replay and self._opened):
            raise InputError("Only a replay has a report. Start `site.supervise(replay=Replay())`.")
        if not self._replay.player:
            raise ConflictError("Another worker is replaying this site, and has the report.")
        return self._replay.player.report()

    @property
    def resumed_after(self) -> timedelta:
        """How far the replay's script had come when an earlier supervisor was cut short."""
        player = self._replay and self._replay.player
        return timedelta(seconds=player.resumed_at_secs if player else 0)

    @property
    def team(self) -> Iterable[str]:
        """The names of its agents, with those on other workers."""
        return self._assignment.team if self._assignment else self._actors

    @property
    def _resources(self) -> ActorResources:
        if not self._opened:
            raise InputError("Start it first: `async with site.supervise(...) as supervisor`.")
        return self._opened

    def _check_term(self) -> None:
        if self._assignment:
            self._assignment.check_term()

    def _try_poll(self) -> None:
        """Polls for events and ignores an outage, so whoever recorded one sees no failure."""
        with suppress(UnreachableError):
            self._events.poll()

    async def _drain(self) -> None:
        """Lets the agents finish sending to each other, and then each read what it has."""
        self._resources.is_closing = True
        with suppress(TimeoutError):
            await asyncio.wait_for(self.idle(), self._timeout)
        await self._stop_all()

    async def _stop_all(self) -> None:
        resources = self._resources
        resources.close()
        staying = [actor for actor in self._actors.values() if not actor.has_left]
        await asyncio.gather(*(actor.order("stop") for actor in staying), return_exceptions=True)

    async def _halt(self) -> None:
        """Cancels the steps in hand and sets unread messages aside. A commit is never cut."""
        resources = self._resources
        try:
            for actor in self._actors.values():
                actor.halt()
            await self._stop_all()
            if unfinished := [*map(asyncio.wrap_future, [*resources.workers.unstoppable])]:
                ended = asyncio.gather(*unfinished, return_exceptions=True)
                await asyncio.wait([ended], timeout=max(self._timeout, 30))
        finally:
            for each in self._rounds:
                each.cancel()
            if self._replay:
                self._replay.end()
            if relay := resources.services.exchange.relay:
                await relay.end_hosting()
            if self._assignment:
                await self._assignment.retire(self._timeout)
            resources.timers.close()
            resources.services.exchange.forget_names()
            self._held.close()
            await resources.scheduler.close()
            for last_look in (self._runs.poll, resources.alarms.audit):
                with suppress(StateError):  # the log has the alarms
                    await run_brief(last_look)
