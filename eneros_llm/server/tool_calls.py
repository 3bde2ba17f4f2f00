"""Runs callers' tool calls on threads, and stops each one that is no longer wanted."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from time import monotonic
from typing import TypeVar

from eneros_llm.concurrency import Turn, Workers, context_value, current_turn, on_worker
from eneros_llm.domain import Proposer, StateError

T = TypeVar("T")

SHARED_SLOTS = 3
"""Each tool has one slot of its own, so that it never waits for another, and all share these."""
MOST_ABANDONED = 16
"""No call begins while this many run on with no caller, as a site's own tool may never stop."""
_EVERY_JOB = 2**31


@dataclass(eq=False)
class _Call:
    tool: str
    asked_at: float = field(default_factory=monotonic)
    admitted: asyncio.Event = field(default_factory=asyncio.Event)


class ToolCalls:
    """The tool calls of one site's callers. It is used only on the server's loop."""

    def __init__(self) -> None:
        self._waiting: list[_Call] = []
        self._admitted: set[_Call] = set()
        self._on_threads: set[_Call] = set()
        self._workers = Workers(_EVERY_JOB)

    @property
    def longest_wait_secs(self) -> float:
        return monotonic() - self._waiting[0].asked_at if self._waiting else 0

    @property
    def is_clogged(self) -> bool:
        return len(self._on_threads.copy() - self._admitted) >= MOST_ABANDONED

    async def run(self, tool: str, caller: Proposer, function: Callable[[], T]) -> T:
        """Runs the function in its turn. If cancelled, it stops at its next `preemption_point`."""

        def on_its_thread() -> T:
            self._on_threads.add(call)
            try:
                return function()
            finally:
                self._on_threads.discard(call)

        async with self.slot(tool) as call:
            if self.is_clogged:
                raise StateError(
                    "{count} tool calls still run although their callers have gone. Try again "
                    "later, or start the server again.",
                    count=MOST_ABANDONED,
                )
            with context_value(current_turn, Turn(caller, 0, self._workers)):
                return await on_worker(on_its_thread)

    @asynccontextmanager
    async def slot(self, tool: str) -> AsyncIterator[_Call]:
        """Waits for a slot. A caller that is cancelled frees it at once."""
        self._waiting.append(call := _Call(tool))
        try:
            self._admit()
            await call.admitted.wait()
            yield call
        finally:
            (self._admitted if call.admitted.is_set() else self._waiting).remove(call)
            self._admit()

    def _admit(self) -> None:
        running = Counter(call.tool for call in self._admitted)
        for call in [*self._waiting]:
            if call.tool not in running or len(self._admitted) - len(running) < SHARED_SLOTS:
                running[call.tool] += 1
                self._waiting.remove(call)
                self._admitted.add(call)
                call.admitted.set()
