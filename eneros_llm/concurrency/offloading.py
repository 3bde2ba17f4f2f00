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
from eneros_llm.concurrency.workers import Job, current_job, current_turn, no_heartbeat

T = TypeVar("T")

_YOUNG_OBJECTS = 20_000
"""A time step makes thousands of objects that soon go. By default, each 700 start a collection."""

_short_jobs = ThreadPoolExecutor(4, "eneros-aside")
_supervised_loops: list[asyncio.AbstractEventLoop] = []
_thresholds: list[int] = []


@contextmanager
def supervising(loop: asyncio.AbstractEventLoop) -> Iterator[None]:
    """Marks a loop as one that nothing may hold up.

    That goes for the garbage collector too. A full collection walks all that pandas and LangGraph
    have loaded, for a quarter of a second, so what exists by now is left out of collections.
    """
    if not _supervised_loops:
        gc.freeze()
        _thresholds[:] = gc.get_threshold()
        gc.set_threshold(_thresholds[0] and max(_thresholds[0], _YOUNG_OBJECTS))
    _supervised_loops.append(loop)
    try:
        yield
    finally:
        _supervised_loops.remove(loop)
        if not _supervised_loops:
            gc.unfreeze()
            gc.set_threshold(*_thresholds)


async def on_worker(function: Callable[[], T], *, stoppable: bool = True) -> T:
    """Runs blocking work on a thread. Under supervision it waits for a slot, by priority.

    If the caller is cancelled, only stoppable work ends, at its next `preemption_point`.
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


async def run_brief(function: Callable[[], T]) -> T:
    """Runs a short read or write on a thread. It needs no slot, and an emergency's never queues."""
    with no_heartbeat():
        if (turn := current_turn.get()) and turn.priority >= EMERGENCY_PRIORITY:
            (job := Job(function, turn)).start()
            return await job.outcome()
        context = copy_context()
        context.run(is_uninterrupted.set, True)
        return await asyncio.wrap_future(_short_jobs.submit(context.run, function))


def with_portal(work: Callable[[], Awaitable[T]]) -> Coroutine[Any, Any, T]:
    """Lets the plain functions that `work` calls use `on_worker_sync` and `run_brief_sync`."""
    return greenback.with_portal_run(work)


def on_worker_sync(function: Callable[[], T], *, brief: bool = False) -> T:
    """Calls `on_worker` from plain code. Inside a step, the loop serves other agents meanwhile.

    Brief work is worth the change of thread only on a loop that supervised agents share.
    """
    if _can_wait() and (not brief or asyncio.get_running_loop() in _supervised_loops):
        return greenback.await_(on_worker(function))
    return function()


def run_brief_sync(function: Callable[[], T]) -> T:
    """Calls `run_brief` from plain code."""
    return greenback.await_(run_brief(function)) if _can_wait() else function()


def call_on_loop(
    loop: asyncio.AbstractEventLoop, function: Callable[..., object], *args: Any
) -> None:
    """Calls the function on that loop, at once if it is the running one."""
    if _get_running_loop() is loop:
        function(*args)
    else:
        with suppress(RuntimeError):  # the loop has closed, so nobody waits there
            loop.call_soon_threadsafe(function, *args)


def _can_wait() -> bool:
    return bool(_get_running_loop()) and not is_uninterrupted.get() and greenback.has_portal()
