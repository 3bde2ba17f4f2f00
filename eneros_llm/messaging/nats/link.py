"""A connection to NATS, made anew when it is lost. Any loop or thread can hand it work."""

import asyncio
import logging
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from contextvars import Context
from time import monotonic
from typing import Any, TypeVar

from nats import errors
from nats.aio.client import Client
from nats.js import JetStreamContext

from eneros_llm.concurrency import call_on_loop
from eneros_llm.config import ClusterSettings
from eneros_llm.domain import EnerosError, InputError, StateError, UnreachableError
from eneros_llm.i18n import Text
from eneros_llm.ledger import CLOSED
from eneros_llm.messaging.nats.connecting import ANSWER_SECS, cause_of, connect, is_transient

log = logging.getLogger(__name__)

T = TypeVar("T")

PATIENCE_SECS = 5
"""How long a caller waits for a server that is away. After that, each is told at once."""
_PAUSE_SECS = 0.2
_HEADER_BYTES = 256


class Connection:
    client: Client
    js: JetStreamContext

    def __init__(
        self,
        settings: ClusterSettings,
        namespace: str,
        loop: asyncio.AbstractEventLoop | None = None,
        outage: tuple[float, str] | None = None,
    ) -> None:
        """Uses `loop`, or else a thread. `outage` says since when the server is away, and why."""
        self.settings, self.namespace = settings, namespace
        self.on_connect: list[Callable[[], Awaitable[None]]] = []
        """The callbacks that make the streams and subscriptions of each new connection."""
        self.loop, self._up = loop or asyncio.new_event_loop(), asyncio.Event()
        self._down_since, self._trouble = outage or (monotonic(), Text("it has not answered yet"))
        self._is_incomplete = self._was_refused = False
        self._tasks: set[asyncio.Task[Any]] = set()
        self._thread = threading.Thread(None, self.loop.run_forever, "eneros-bus", daemon=True)

    def on_this_loop(self) -> "Connection":
        """Returns another connection, which knows how long the server has been away."""
        outage = None if self.is_up else (self._down_since, self._trouble)
        return Connection(self.settings, self.namespace, asyncio.get_running_loop(), outage)

    def start(self) -> None:
        """Starts to connect without waiting, as healing must not wait for the bus."""
        if not self.loop.is_running():
            # nats-py's own tasks can end in the error that broke their connection.
            self.loop.set_exception_handler(lambda _, about: _log(about.get("exception")))
            self._thread.start()
        self.spawn(self._stay_connected())

    @property
    def is_up(self) -> bool:
        return self._up.is_set()

    def subject(self, *tokens: str) -> str:
        return ".".join(("eneros", self.namespace, *tokens))

    def submit(self, work: Coroutine[Any, Any, T]) -> "Future[T]":
        if not self.loop.is_running() and not self._thread.is_alive():
            work.close()
            raise StateError(CLOSED)
        return Context().run(asyncio.run_coroutine_threadsafe, work, self.loop)

    def spawn(self, work: Coroutine[Any, Any, object]) -> None:
        """Starts work that nobody waits for. Any thread may call it."""

        def begin() -> None:
            self._tasks.add(task := self.loop.create_task(work, context=Context()))
            task.add_done_callback(self._on_task_done)

        if self.loop.is_closed():
            work.close()
        else:
            call_on_loop(self.loop, begin)

    async def retry(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Repeats `attempt` on the link's loop until it works, so it must be safe to repeat."""
        began = monotonic()
        while True:
            if self._up.is_set():
                try:
                    return await attempt()
                except (errors.Error, OSError) as error:
                    if not is_transient(error):
                        raise StateError(
                            "The bus refused: {cause}.", cause=cause_of(error)
                        ) from None
                    self._record_error(error)
                except asyncio.CancelledError:  # as a request is when its connection closes
                    if (task := asyncio.current_task()) and task.cancelling():
                        raise
            if monotonic() - min(began, began if self.is_up else self._down_since) > PATIENCE_SECS:
                raise UnreachableError(
                    "Cannot reach the bus at {bus}: {trouble}. Check the server, that it has "
                    "JetStream, the URL, and the NATS_ credentials.",
                    bus=self.settings.bus,
                    trouble=self._trouble,
                )
            await asyncio.sleep(0.01)

    async def ensure_on_connect(self, attempt: Callable[[], Awaitable[object]]) -> None:
        """Retries a part of `on_connect`. If it cannot be done now, a new connection does it."""
        try:
            await self.retry(attempt)
        except UnreachableError:
            self._is_incomplete = True
            raise

    def has_room(self, payload: bytes) -> bool:
        return len(payload) + _HEADER_BYTES <= self.client.max_payload

    def require_room(self, payload: bytes) -> None:
        if not self.has_room(payload):
            raise InputError(
                "That is {count:,} bytes on the bus, whose server takes {most:,} with its "
                "headers. Split it, or raise the server's max_payload.",
                count=len(payload),
                most=self.client.max_payload,
            )

    def stream(self, kind: str) -> str:
        return f"eneros-{kind}-{self.namespace}"

    async def end(self) -> None:
        """Flushes the connection and cancels its tasks. Call it on the link's loop."""
        await asyncio.sleep(0)  # for the last acknowledgements
        if self.is_up:
            with suppress(errors.Error, OSError):
                await self.client.flush(1)
        tasks = asyncio.all_tasks() if self._thread.is_alive() else self._tasks
        for task in (tasks := tasks - {asyncio.current_task()}):
            task.cancel()
        if tasks:
            await asyncio.wait(tasks, timeout=1)

    def close(self) -> None:
        """Ends a connection that has its own thread."""
        if self._thread.is_alive():
            self.submit(self.end()).result()
            self.loop.call_soon_threadsafe(self.loop.stop)
            self._thread.join()
        self.loop.close()

    async def _stay_connected(self) -> None:
        while True:
            client = Client()
            try:
                await connect(client, self.settings, self._record_error, PATIENCE_SECS)
                self._is_incomplete = self._was_refused = False
                self.client, self.js = client, client.jetstream(timeout=ANSWER_SECS)
                for prepare in self.on_connect:
                    await prepare()
                self._up.set()
                # nats-py skips its callback for a closed connection if output was pending.
                while not (client.is_closed or self._is_incomplete):
                    await asyncio.sleep(_PAUSE_SECS)
            except Exception as error:  # of the network, of TLS, of a file, or of the server
                self._record_error(error)
            except asyncio.CancelledError:
                if (task := asyncio.current_task()) and task.cancelling():
                    raise
            finally:
                if self.is_up:
                    self._up.clear()
                    self._down_since = monotonic()
                with suppress(Exception):
                    await asyncio.wait_for(client.close(), 1)
            await asyncio.sleep(_PAUSE_SECS)

    def _record_error(self, error: Exception) -> None:
        """Keeps the error's cause, unless it is only the hang-up after a refused login."""
        if not (self._was_refused and isinstance(error, BrokenPipeError | ConnectionResetError)):
            self._trouble, self._was_refused = cause_of(error), type(error) is errors.Error

    def _on_task_done(self, task: "asyncio.Task[Any]") -> None:
        self._tasks.discard(task)
        if not task.cancelled():
            _log(task.exception())


def _log(error: BaseException | None) -> None:
    if error:
        is_known = isinstance(error, EnerosError | errors.Error | OSError)
        log.log(logging.DEBUG if is_known else logging.ERROR, "On the bus", exc_info=error)
