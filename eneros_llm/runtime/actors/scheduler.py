"""Gives ready actors their turns on the loop, the highest priority first.

An actor has no task of its own. A pool of runners takes turns from one queue, and grows while its
runners are held up inside steps.
"""

import asyncio
from collections.abc import Callable
from contextvars import Context
from time import monotonic
from typing import Protocol

from eneros_llm.concurrency import PriorityQueue, with_portal

_SLICE_SECS = 0.001
"""How long turns follow one another before the loop sees to anything else."""
_KEPT_RUNNERS = 64
_LARGEST_WAVE = 64


class Runnable(Protocol):
    priority: int

    async def work(self) -> None: ...

    def has_work(self) -> bool: ...


class Scheduler:
    """A queue of the actors that have work, and the pool of tasks that runs them."""

    def __init__(self, context: Context, on_quiet: Callable[[], None]) -> None:
        self._loop, self._context, self._on_quiet = asyncio.get_running_loop(), context, on_quiet
        self._queue = PriorityQueue[Runnable]()
        self._alone: Runnable | None = None
        """The only actor that is ready. Until another is, it needs no queue."""
        self._engaged: set[Runnable] = set()
        """The actors that are in the queue, or busy."""
        self.busy: dict[Runnable, asyncio.Task[None]] = {}
        self._runners: set[asyncio.Task[None]] = set()
        self._parked: list[asyncio.Future[None]] = []
        self._dispatching = self._took_overdue = False
        self._wave, self._slice_ends = 0, 0.0

    @property
    def is_quiet(self) -> bool:
        return not self._engaged

    def wake(self, actor: Runnable) -> None:
        if actor in self._engaged or not actor.has_work():
            return
        self._engaged.add(actor)
        if not (self._alone or self._dispatching):
            self._alone = actor
            self._call_runner()
            return
        if self._alone:
            self._queue.push(self._alone, self._alone.priority)
            self._alone = None
        self._queue.push(actor, actor.priority)
        if not self._dispatching:
            self._dispatching = True
            self._loop.call_soon(self._dispatch)

    def should_yield(self, priority: int, now: float) -> bool:
        if now > self._slice_ends:
            return True
        if self._alone:
            return self._alone.priority > priority
        return self._dispatching and self._queue.outranks(priority)

    def abandon(self, actor: Runnable) -> None:
        """Cancel the actor's turn. Its next turn does not wait for this one to end."""
        self.busy.pop(actor).cancel()
        self._release(actor)

    async def close(self) -> None:
        for runner in (runners := [*self._runners]):
            runner.cancel()
        if runners:  # one that ignores its cancellation is left behind
            await asyncio.wait(runners, timeout=0.5)

    def _dispatch(self) -> None:
        """Runs once in each pass of the loop, for as long as anyone is in the queue."""
        self._dispatching = bool(self._queue)
        if not self._dispatching:
            self._wave = 0
            return
        self._wave = min(2 * self._wave or 1, len(self._queue), _LARGEST_WAVE)
        for _ in range(self._wave):
            self._call_runner()
        self._loop.call_soon(self._dispatch)

    def _call_runner(self) -> None:
        self._slice_ends = 0.0
        if not self._parked:
            runner = self._loop.create_task(with_portal(self._run), context=self._context.copy())
            self._runners.add(runner)
            runner.add_done_callback(self._runners.discard)
        elif not (parked := self._parked.pop()).done():
            parked.set_result(None)

    async def _run(self) -> None:
        me = asyncio.current_task()
        assert me
        while True:
            self._slice_ends = self._slice_ends or monotonic() + _SLICE_SECS
            while actor := self._alone or (self._dispatching and self._next()):
                self._alone, self.busy[actor] = None, me
                try:
                    await actor.work()
                finally:
                    if self.busy.get(actor) is me:
                        del self.busy[actor]
                        self._release(actor)
                if me.cancelling():
                    return
                if self._alone:  # a runner has been called for it
                    break
            self._wave = 0  # a runner is free, so more are not needed
            if len(self._parked) >= _KEPT_RUNNERS:
                return
            self._parked.append(parked := self._loop.create_future())
            await parked

    def _next(self) -> Runnable | None:
        """Returns the next actor. An overdue one goes first, but never twice in a row."""
        if not self._queue or monotonic() > self._slice_ends:
            return None
        overdue = None if self._took_overdue else self._queue.pop_overdue()
        self._took_overdue = overdue is not None
        return overdue or self._queue.pop()

    def _release(self, actor: Runnable) -> None:
        self._engaged.discard(actor)
        if actor.has_work():
            self.wake(actor)
        elif not self._engaged:
            self._on_quiet()
