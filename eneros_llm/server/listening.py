"""Runs the application on a socket, from its sites' opening to a drained shutdown."""

import asyncio
import errno
import gc
import signal
import socket
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AsyncExitStack, ExitStack, contextmanager

import uvicorn
from fastapi import FastAPI

from eneros_llm.domain import InputError
from eneros_llm.i18n import Text
from eneros_llm.server.limits import MAX_HEAD_BYTES
from eneros_llm.server.tenants import Tenants

_GRACE_SECS = 3
"""How long answers on their way are given, once the work in hand has ended."""


def listen(host: str, port: int) -> socket.socket:
    """Returns a socket that is bound to the address. Port 0 is any free one."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        made = socket.create_server(address, family=family, backlog=1024)
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise InputError(
                "Port {port} is taken on {host}. Stop what uses it, or choose another with --port.",
                port=port,
                host=host,
            ) from None
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise InputError(
            "Cannot listen on {host!r:.80}, port {port}: {cause}. Check --host and --port.",
            host=host,
            port=port,
            cause=cause,
        ) from None
    # asyncio turns Nagle's algorithm off only where TCP is named, and it costs 40 ms an answer.
    return socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP, made.detach())


class Server(uvicorn.Server):
    def __init__(self, app: FastAPI, tenants: Tenants, say: Callable[[str], None]) -> None:
        super().__init__(
            uvicorn.Config(
                app,
                log_config=None,
                access_log=False,  # a client may put its token in a URL
                lifespan="off",
                http="h11",  # the other parser, if it is installed, has no limit on headers
                h11_max_incomplete_event_size=MAX_HEAD_BYTES,
                ws="none",
                server_header=False,
                proxy_headers=False,
                timeout_keep_alive=75,
            )
        )
        self._tenants, self._say = tenants, say

    async def serve_until_stopped(
        self, where: socket.socket, first: Iterable[str | None], ready: Callable[[], None]
    ) -> None:
        """Serves until a signal comes. The tenants in `first` are opened before any request."""
        async with AsyncExitStack() as held:
            signals = held.enter_context(ExitStack())
            held.push_async_callback(self._tenants.close)
            await self._tenants.start(first)
            gc.freeze()  # a full collection of all that is loaded stops every request for 0.25 s
            held.callback(gc.unfreeze)
            signals.enter_context(self._stopping_on_a_signal())
            self._ready = ready
            await self.serve([where])

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._tenants.is_closing = True
        self._tenants.stop_tool_calls()
        if self._tenants.commands_in_hand:
            self._say(Text("Finishing the work in hand. Ctrl-C again cuts that short."))
        while self._tenants.commands_in_hand:
            await asyncio.sleep(0.05)
        # uvicorn's own time limit cancels each route, which it then answers with a 500.
        timer = asyncio.get_running_loop().call_later(_GRACE_SECS, self._close_connections)
        await super().shutdown(sockets)
        timer.cancel()

    def _close_connections(self) -> None:
        for connection in [*self.server_state.connections]:
            connection.transport.abort()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Does nothing, as uvicorn's would raise the signal again and kill undrained agents."""
        yield

    @contextmanager
    def _stopping_on_a_signal(self) -> Iterator[None]:
        """Stops on a signal. A second kills the process, as Python would wait for a solver.

        The ledger survives that, and the next start finishes what was begun.
        """
        is_main = threading.current_thread() is threading.main_thread()
        kinds = (signal.SIGINT, signal.SIGTERM) if is_main else ()

        def stop(*_: object) -> None:
            self.should_exit = True
            for kind in kinds:
                signal.signal(kind, signal.SIG_DFL)

        earlier = {kind: signal.signal(kind, stop) for kind in kinds}
        try:
            yield
        finally:
            for kind, handler in earlier.items():
                signal.signal(kind, handler)
