"""A work queue for the parts of large studies.

Workers take parts from the front, and the asker solves them from the back. When they meet, the
asker solves again whatever is still out. So a study ends whoever dies, and with no bus at all.
"""

import asyncio
import logging
import secrets
import zlib
from collections import deque
from collections.abc import Awaitable, Callable, Generator, Sequence
from contextlib import suppress
from typing import TypeVar

from nats import errors
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription
from nats.js import api

from eneros_llm.messaging.nats.link import PATIENCE_SECS, Connection
from eneros_llm.messaging.nats.streams import make_stream

log = logging.getLogger(__name__)

T = TypeVar("T")

_KEPT_SECS = 86400
_POLL_SECS = 1.0


class NatsStudies:
    def __init__(self, link: Connection) -> None:
        self._link, self._asked = link, set["_Study"]()
        link.on_connect += [self._connect]

    def share(
        self,
        edition: str,
        brief: bytes,
        parts: Sequence[bytes],
        solve: Callable[[int], T],
        read: Callable[[bytes], T],
    ) -> Generator[tuple[int, T], None, None]:
        asked, left = _Study(self._link, edition, brief, parts), {*range(len(parts))}
        self._asked.add(asked)
        self._link.spawn(self._link.retry(asked.offer))
        try:
            while left:
                if not asked.answers:
                    number = asked.reclaim_part(min(left))
                    result = solve(number)
                else:
                    number, answer = asked.answers.popleft()
                    try:
                        result = read(zlib.decompress(answer))
                    except (ValueError, zlib.error):  # the part stays out, to be solved here
                        continue
                if number in left:
                    left.remove(number)
                    yield number, result
        finally:
            self._asked.discard(asked)
            asked.unclaimed.clear()
            self._link.spawn(asked.withdraw())

    async def serve(self, edition: str, solve: Callable[[bytes, bytes], Awaitable[bytes]]) -> None:
        link = self._link
        while True:
            # A process that is asking has its cores full already.
            if self._asked or not link.is_up:
                await asyncio.sleep(_POLL_SECS / 4)
            elif taken := await asyncio.wrap_future(link.submit(self._take(edition))):
                address, brief, part = taken
                try:
                    answer = zlib.compress(await solve(brief, part))
                except Exception as error:
                    log.warning("A part of a study is left to its asker: %.300r", error)
                else:
                    link.spawn(link.client.publish(f"{address}.solved", answer))

    async def _connect(self) -> None:
        retention = api.RetentionPolicy.WORK_QUEUE
        await make_stream(self._link, "studies", retention=retention, max_age=_KEPT_SECS)
        for asked in [*self._asked]:
            await asked.offer()

    async def _take(self, edition: str) -> tuple[str, bytes, bytes] | None:
        """Takes the next part that is still wanted, and returns its origin, brief and body."""
        link = self._link
        try:
            pull = await link.js.pull_subscribe(
                link.subject("studies", edition, "*"),
                edition,
                link.stream("studies"),
                api.ConsumerConfig(ack_wait=PATIENCE_SECS, inactive_threshold=_KEPT_SECS),
            )
            try:
                while not self._asked:
                    with suppress(TimeoutError):
                        (msg,) = await pull.fetch(1, _POLL_SECS)
                        if claimed := await self._claim(msg):
                            return claimed
            finally:
                with suppress(errors.Error):
                    await pull.unsubscribe()
        except (errors.Error, OSError):
            await asyncio.sleep(_POLL_SECS)
        except asyncio.CancelledError:  # as a request is when its connection closes
            if (task := asyncio.current_task()) and task.cancelling():
                raise
        return None

    async def _claim(self, msg: Msg) -> tuple[str, bytes, bytes] | None:
        await msg.ack()
        number, _, part = msg.data.partition(b"\n")
        with suppress(errors.NoRespondersError, ValueError, zlib.error):  # its asker has gone
            address = self._link.subject("study", msg.subject.rpartition(".")[2], str(int(number)))
            brief = await self._link.client.request(f"{address}.claim", b"", PATIENCE_SECS)
            if brief.data:
                return address, zlib.decompress(brief.data), part
        return None


class _Study:
    """One study. Two threads use it, and each change that they share is a single operation."""

    def __init__(
        self, link: Connection, edition: str, brief: bytes, parts: Sequence[bytes]
    ) -> None:
        self._link, self._brief, self._id = link, zlib.compress(brief), secrets.token_hex(8)
        self._queue = link.subject("studies", edition, self._id)
        self.unclaimed = dict(enumerate(parts))
        self.answers = deque[tuple[int, bytes]]()
        self._subscription: Subscription | None = None
        self._in_turn = asyncio.Lock()

    def reclaim_part(self, otherwise: int) -> int:
        try:
            return self.unclaimed.popitem()[0]
        except KeyError:
            return otherwise

    async def offer(self) -> None:
        """Queues the unclaimed parts, again on each new connection, as some may have been lost."""
        link = self._link
        async with self._in_turn:
            await self._clear()
            if not (self.unclaimed and link.has_room(self._brief)):
                return
            address = link.subject("study", self._id, "*", "*")
            self._subscription = await link.client.subscribe(address, cb=self._on_message)
            for number, part in self.unclaimed.copy().items():
                await link.js.publish(self._queue, b"%d\n%b" % (number, part))

    async def withdraw(self) -> None:
        async with self._in_turn:
            if self._subscription:
                await self._clear()

    async def _clear(self) -> None:
        if subscription := self._subscription:
            self._subscription = None
            with suppress(errors.Error):
                await subscription.unsubscribe()
            await self._link.js.purge_stream(self._link.stream("studies"), subject=self._queue)

    async def _on_message(self, msg: Msg) -> None:
        *_, number, what = msg.subject.split(".")
        if what == "solved":
            self.answers.append((int(number), msg.data))
        else:
            await msg.respond(self._brief if self.unclaimed.pop(int(number), None) else b"")
