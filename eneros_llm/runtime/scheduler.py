"""Gives ready actors their turns on the loop, the highest priority first.

An actor has no task of its own. A pool of runners takes turns from one line, and grows while its
runners are held up inside steps.
"""

import asyncio
from collections.abc import Callable
from contextvars import Context
from time import monotonic
from typing import Protocol

from eneros_llm.pacing import Line, with_portal

_SLICE_SECS = 0.001
"""How long turns follow one another before the loop sees to anything else."""
_KEPT_RUNNERS = 64
_LARGEST_WAVE = 64


class Runnable(Protocol):
    priority: int

    async def work(self) -> None: ...

    def has_work(self) -> bool: ...


class Scheduler:
    def __init__(self, context: Context, on_quiet: Callable[[], None]) -> None:
        self._loop, self._context, self._on_quiet = asyncio.get_running_loop(), context, on_quiet
        self._line = Line[Runnable]()
        self._engaged: set[Runnable] = set()
        """In the line, or busy."""
        self.busy: dict[Runnable, asyncio.Task[None]] = {}
        self._runners: set[asyncio.Task[None]] = set()
        self._parked: list[asyncio.Future[None]] = []
        self._dispatching = self._took_overdue = False
        self._wave, self._slice_ends = 0, 0.0

    @property
    def is_quiet(self) -> bool:
        return not self._engaged

    def wake(self, actor: Runnable) -> None:
        if actor not in self._engaged and actor.has_work():
            self._engaged.add(actor)
            self._line.push(actor, actor.priority)
            if not self._dispatching:
                self._dispatch()

    def wants_back(self, priority: int, now: float) -> bool:
        return now > self._slice_ends or self._line.outranks(priority)

    def abandon(self, actor: Runnable) -> None:
        """Cancel its turn. Its next turn does not wait for this one to end."""
        self.busy.pop(actor).cancel()
        self._release(actor)

    async def close(self) -> None:
        for runner in (runners := [*self._runners]):
            runner.cancel()
        if runners:  # one that ignores its cancellation is left behind
            await asyncio.wait(runners, timeout=0.5)

    def _dispatch(self) -> None:
        """Runs once in each pass of the loop, for as long as anyone is in the line."""
        self._dispatching = bool(self._line)
        if not self._dispatching:
            self._wave = 0
            return
        self._wave = min(2 * self._wave or 1, len(self._line), _LARGEST_WAVE)
        self._slice_ends = 0.0
        for _ in range(self._wave):
            if self._parked:
                if not (parked := self._parked.pop()).done():
                    parked.set_result(None)
            else:
                runner = self._loop.create_task(
                    with_portal(self._run), context=self._context.copy()
                )
                self._runners.add(runner)
                runner.add_done_callback(self._runners.discard)
        self._loop.call_soon(self._dispatch)

    async def _run(self) -> None:
        me = asyncio.current_task()
        assert me
        while True:
            self._slice_ends = self._slice_ends or monotonic() + _SLICE_SECS
            while self._line and monotonic() <= self._slice_ends:
                self.busy[actor := self._next()] = me
                try:
                    await actor.work()
                finally:
                    if self.busy.get(actor) is me:
                        del self.busy[actor]
                        self._release(actor)
                if me.cancelling():
                    return
            self._wave = 0  # a runner is free, so more are not needed
            if len(self._parked) >= _KEPT_RUNNERS:
                return
            self._parked.append(parked := self._loop.create_future())
            await parked

    def _next(self) -> Runnable:
        """Whoever is overdue goes first, but never twice in a row, so priority keeps its half."""
        overdue = None if self._took_overdue else self._line.pop_overdue()
        self._took_overdue = overdue is not None
        return overdue or self._line.pop()

    def _release(self, actor: Runnable) -> None:
        self._engaged.discard(actor)
        self.wake(actor)
        if not self._engaged:
            self._on_quiet()
