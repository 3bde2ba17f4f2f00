"""Mail on one connection: storing envelopes, and the inboxes of the agents that read there."""

import asyncio
from collections.abc import Mapping
from functools import partial
from time import monotonic

from nats.js import api
from nats.js.errors import APIError

from eneros_llm.messaging.exchange import KEY_SECS
from eneros_llm.messaging.mailbox import Mailbox, wake
from eneros_llm.messaging.nats.directory import KEPT_DAYS
from eneros_llm.messaging.nats.inbox import Inbox
from eneros_llm.messaging.nats.link import Connection
from eneros_llm.messaging.nats.streams import make_stream
from eneros_llm.messaging.wire import token

MAX_IN_FLIGHT = 256
"""The most requests to the server that are out at once."""
_ROOM_SECS = _ARRIVAL_SECS = 1.0
_FULL = "maximum messages per subject"


class Mail:
    """The agents' mailboxes, each a subject of one stream. It lives on its link's loop."""

    def __init__(self, link: Connection, queue_size: int) -> None:
        self.link, self._queue_size = link, queue_size
        self.inboxes: dict[str, Inbox] = {}
        self._lagging: set[str] = set()
        self._opening = asyncio.Lock()
        link.on_connect += [self._connect]

    async def host(self, boxes: list[Mailbox]) -> None:
        inboxes = {box.name: Inbox(self.link, box) for box in boxes if box.types}
        self.inboxes |= inboxes
        await self.link.ensure_on_connect(partial(self._open, [*inboxes.values()]))

    def release(self, box: Mailbox) -> None:
        if (inbox := self.inboxes.get(box.name)) and inbox.box is box:
            del self.inboxes[box.name]
            self.link.spawn(inbox.close())

    async def store(
        self, payload: bytes, id: str, once: str, here: Mapping[str, Inbox], name: str
    ) -> bool:
        """Returns whether the server stored it. It waits briefly for room, unless a reader lags."""
        link, subject = self.link, self.link.subject("mail", token(name))
        headers, began = {"Nats-Msg-Id": f"{once}.{token(name)}"}, monotonic()

        async def attempt() -> api.PubAck | None:
            try:
                return await link.js.publish(subject, payload, headers=headers)
            except APIError as error:
                if _FULL in (error.description or ""):
                    return None
                raise

        # So that, as on the embedded bus, an agent of this process has it once `publish` returns.
        expected = inbox.expected if (inbox := here.get(name)) else {}
        arrival = expected[id] = link.loop.create_future()
        try:
            while not (stored := await link.retry(attempt)):
                if name in self._lagging or monotonic() - began > _ROOM_SECS:
                    self._lagging.add(name)
                    return False
                await asyncio.sleep(0.01)
            self._lagging.discard(name)
            if inbox and not (stored.duplicate or arrival.done()):
                timer = link.loop.call_later(_ARRIVAL_SECS, wake, arrival)
                await arrival
                timer.cancel()
            return True
        finally:
            del expected[id]

    async def _connect(self) -> None:
        await make_stream(
            self.link,
            "mail",
            retention=api.RetentionPolicy.WORK_QUEUE,
            max_msgs_per_subject=self._queue_size,
            discard=api.DiscardPolicy.NEW,
            discard_new_per_subject=True,
            max_age=KEPT_DAYS * 86400,
            duplicate_window=KEY_SECS,
        )
        opened: set[Inbox] = set()
        while waiting := [each for each in self.inboxes.values() if each not in opened]:
            await self._open(waiting)
            opened.update(waiting)

    async def _open(self, inboxes: list[Inbox]) -> None:
        async with self._opening:
            for start in range(0, len(inboxes), MAX_IN_FLIGHT):
                wave = [
                    each
                    for each in inboxes[start : start + MAX_IN_FLIGHT]
                    if not each.box.is_closed
                ]
                await asyncio.gather(*(each.open() for each in wave))
