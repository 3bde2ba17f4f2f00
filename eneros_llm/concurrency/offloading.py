"""Keeps blocking work off the event loop, whether or not its caller awaits it."""

import asyncio
import gc
from asyncio import _get_running_loop
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from typing import Any, TypeVar

import greenback

from eneros_llm.concurrency.precedence import EMERGENCY_PRIORITY, is_uninterrupted
from eneros_llm.concurrency.workers import Job, current_job, current_turn, excused

T = TypeVar("T")

_short_jobs = ThreadPoolExecutor(4, "eneros-aside")
_supervised_loops: list[asyncio.AbstractEventLoop] = []


@contextmanager
def supervising(loop: asyncio.AbstractEventLoop) -> Iterator[None]:
    """Marks a loop as one that nothing may hold up.

    That goes for the garbage collector too. A full collection walks all that pandas and LangGraph
    have loaded, for a quarter of a second, so what exists by now is left out of collections.
    """
    if not _supervised_loops:
        gc.freeze()
    _supervised_loops.append(loop)
    try:
        yield
    finally:
        _supervised_loops.remove(loop)
        if not _supervised_loops:
            gc.unfreeze()


async def on_worker(function: Callable[[], T], *, stoppable: bool = True) -> T:
    """A solver's or a model's work. Under supervision it waits for a slot, by priority.

    If the caller is cancelled, stoppable work ends at its next `give_way`, and other work goes on.
    """
    if not (turn := current_turn.get()):
        return await asyncio.to_thread(function)
    job = Job(function, turn, stoppable=stoppable)
    if (outer := current_job.get()) and not outer.left:
        job.start()  # on the slot of the run that it is part of
        return await job.outcome()
    turn.workers.submit(job)
    try:
        return await job.outcome()
    finally:
        turn.workers.leave(job)


async def aside(function: Callable[[], T]) -> T:
    """A short read or write. It needs no slot, and an emergency's does not queue."""
    with excused():
        if (turn := current_turn.get()) and turn.priority >= EMERGENCY_PRIORITY:
            (job := Job(function, turn)).start()
            return await job.outcome()
        context = copy_context()
        context.run(is_uninterrupted.set, True)
        return await asyncio.wrap_future(_short_jobs.submit(context.run, function))


def with_portal(work: Callable[[], Awaitable[T]]) -> Coroutine[Any, Any, T]:
    """Lets the plain functions that `work` calls use `off_the_loop` and `waited_aside`."""
    return greenback.with_portal_run(work)


def off_the_loop(function: Callable[[], T], *, brief: bool = False) -> T:
    """`on_worker` for plain code. Inside a step, the loop goes on with other agents meanwhile.

    Brief work is worth the change of thread only on a loop that supervised agents share.
    """
    if _can_wait() and (not brief or asyncio.get_running_loop() in _supervised_loops):
        return greenback.await_(on_worker(function))
    return function()


def waited_aside(function: Callable[[], T]) -> T:
    """`aside` for plain code."""
    return greenback.await_(aside(function)) if _can_wait() else function()


def on_loop(loop: asyncio.AbstractEventLoop, function: Callable[..., object], *args: Any) -> None:
    """Calls it on that loop: at once, if that is where we are."""
    if _get_running_loop() is loop:
        function(*args)
    else:
        with suppress(RuntimeError):  # the loop has closed, so nobody waits there
            loop.call_soon_threadsafe(function, *args)


def _can_wait() -> bool:
    return bool(_get_running_loop()) and not is_uninterrupted.get() and greenback.has_portal()
