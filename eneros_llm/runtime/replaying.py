"""Runs a supervisor's replay. In a cluster only one worker does, and another goes on with it."""

import asyncio
from contextvars import copy_context

from eneros_llm.domain import InputError, Replay
from eneros_llm.ledger import Term, current_term
from eneros_llm.orchestration import Host, Progress
from eneros_llm.pacing import aside, holding
from eneros_llm.runtime.floor import Floor
from eneros_llm.runtime.world import WORLD, World


class Replaying:
    def __init__(self, host: Host, replay: Replay, progress: Progress | None) -> None:
        self._host, self._progress = host, progress
        self._first: World | None = World(host, replay, progress)
        self._is_scripted = bool(replay.start or replay.faults)
        self.world: World | None = None
        """The latest that has begun."""
        self.is_on = False
        self._pace: asyncio.Task[None] | None = None

    async def begin(self, term: Term | None = None) -> None:
        world = self._first or await aside(lambda: World(self._host, Replay(), self._progress))
        with holding(current_term, term):
            await aside(world.begin)
            self._context = copy_context()
        self.world, self._first, self.is_on = world, None, True

    def keep_pace(self, floor: Floor) -> None:
        if self.world and self.is_on and not (self._pace or self._host.clock.jumps):
            self._pace = asyncio.create_task(self.world.keep_pace(floor), context=self._context)

    def leave_to_another(self) -> None:
        """Should its turn come, it starts from wherever the plant is by then."""
        if self._first and self._is_scripted:
            raise InputError(
                "Another worker is replaying this site, so this one can take no start and no "
                "faults. Leave them out, and use `eneros fault`."
            )
        self._first = None

    def end(self, floor: Floor | None = None) -> None:
        """With a floor, it has been cut short."""
        if floor and self.is_on and self._is_scripted:
            floor.alarms.sound(WORLD, "its lease ran out, so the rest of its script is dropped")
            self._is_scripted = False
        if self._pace:
            self._pace.cancel()
        self._pace, self.is_on = None, False
