"""Runs coroutines for synchronous callers, and blocking work for asynchronous ones."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")

callers_loop: ContextVar[asyncio.AbstractEventLoop] = ContextVar("callers_loop")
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
