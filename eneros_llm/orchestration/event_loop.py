"""Runs agents' coroutines for synchronous callers."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

from eneros_llm.domain import InputError

T = TypeVar("T")

callers_loop: ContextVar[asyncio.AbstractEventLoop] = ContextVar("callers_loop")
in_step: ContextVar[bool] = ContextVar("in_step", default=False)
_starting = threading.Lock()


@cache
def _shared_loop() -> asyncio.AbstractEventLoop:
    # One loop for all, so that agents can share clients, locks and events as async code does.
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="eneros-agents", daemon=True).start()
    return loop


def run_on_loop(coroutine: Coroutine[Any, Any, T]) -> T:
    with _starting:
        loop = callers_loop.get(None) or _shared_loop()
    return asyncio.run_coroutine_threadsafe(coroutine, loop).result()


def refuse_inside_a_step() -> None:
    """Raises inside a step, which would block the loop that a run needs by waiting for it."""
    if in_step.get():
        raise InputError("An agent cannot drive the site from its step. Return a proposal instead.")


async def run_in_thread(function: Callable[[], T]) -> T:
    """Await blocking work whose agents, if it steps any, run on the caller's own loop."""
    loop, context = asyncio.get_running_loop(), copy_context()
    context.run(callers_loop.set, loop)
    # A thread of its own: in the loop's pool, runs could fill every thread that their agents need.
    worker = ThreadPoolExecutor(1)
    try:
        return await loop.run_in_executor(worker, context.run, function)
    finally:
        worker.shutdown(wait=False)
