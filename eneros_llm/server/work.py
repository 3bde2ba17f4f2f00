"""Runs a site's blocking work off the server's loop. Only a command outlives its connection."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Literal, TypeVar

from anyio import CapacityLimiter, to_thread
from pydantic import BaseModel

from eneros_llm.domain import Proposer
from eneros_llm.ledger import CommandKey
from eneros_llm.orchestration import Progress
from eneros_llm.server.limits import Refusal
from eneros_llm.server.tool_calls import ToolCalls
from eneros_llm.site import SiteInternals, reused_key_error

T = TypeVar("T")
Queue = Literal["act", "chat", "telemetry", "other"]

_CONCURRENCY: dict[Queue, int] = {"act": 1, "chat": 2, "telemetry": 1, "other": 32}
"""Each kind has its own queue, so that an approval or a fault never waits behind a model.

Operators' commands take turns: side by side, each would make the others' permits stale.
"""
_CLIENT_HAS_GONE = 499
"""The status that the metrics count for an answer which nobody reads, as nginx does."""


class Work:
    """One tenant's commands and tool calls, which run in threads."""

    def __init__(self, internals: SiteInternals, most: int) -> None:
        self._internals, self._most = internals, most
        self._limiters = {queue: CapacityLimiter(size) for queue, size in _CONCURRENCY.items()}
        self.tools, self._tool_calls = ToolCalls(), set[asyncio.Task[Any]]()
        self._commands: set[asyncio.Task[bytes]] = set()
        self._keyed: dict[str, tuple[str, asyncio.Task[bytes]]] = {}

    @property
    def command_count(self) -> int:
        """The number of commands that run or wait."""
        return len(self._commands)

    @property
    def is_full(self) -> bool:
        return len(self._commands) + len(self._tool_calls) >= self._most

    async def call_tool(
        self,
        tool: str,
        caller: Proposer,
        function: Callable[[], T],
        until_gone: Callable[[], Awaitable[None]],
    ) -> T:
        """Gives the result, unless the caller goes or the server stops first, which stops it."""
        self._require_room()
        call = asyncio.create_task(self.tools.run(tool, caller, function))
        self._tool_calls.add(call)
        gone = asyncio.ensure_future(until_gone())
        try:
            await asyncio.wait([call, gone], return_when=asyncio.FIRST_COMPLETED)
            if not call.done():
                raise Refusal(_CLIENT_HAS_GONE, "The call was stopped, as its client has gone.")
            if call.cancelled():
                raise Refusal(503, "The server is stopping. Send it again once the server is back.")
            return call.result()
        finally:
            self._tool_calls.discard(call)
            call.cancel()
            gone.cancel()

    def stop_tool_calls(self) -> None:
        for call in self._tool_calls:
            call.cancel()

    def command(
        self,
        queue: Queue,
        keyed: CommandKey | None,
        function: Callable[[], BaseModel],
        progress: Progress | None = None,
    ) -> asyncio.Future[bytes]:
        """Gives the result as JSON. Cancelling the future leaves the command to go on."""
        if keyed and keyed.key in self._keyed:
            digest, task = self._keyed[keyed.key]
            if digest != keyed.digest:
                raise reused_key_error()
            return asyncio.shield(task)
        self._require_room()

        def carry_out() -> bytes:
            if keyed:
                return self._internals.run_once(keyed, function, progress)
            return function().model_dump_json().encode()

        async def answer() -> bytes:
            # A repeat need not wait its turn.
            if keyed and (first := await to_thread.run_sync(self._internals.stored_result, keyed)):
                return first
            return await to_thread.run_sync(carry_out, limiter=self._limiters[queue])

        task = asyncio.create_task(answer())
        self._commands.add(task)
        if keyed:
            self._keyed[keyed.key] = keyed.digest, task
        task.add_done_callback(partial(self._forget, keyed))
        return asyncio.shield(task)

    def _forget(self, keyed: CommandKey | None, task: asyncio.Task[bytes]) -> None:
        self._commands.discard(task)
        if keyed:
            del self._keyed[keyed.key]

    def _require_room(self) -> None:
        if self.is_full:
            raise Refusal(
                429, "{most} commands and tool calls are in hand. Try again.", most=self._most
            )
