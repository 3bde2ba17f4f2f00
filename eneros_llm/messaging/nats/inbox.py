"""Brings one agent its mail and its requests, while it runs on this worker."""

import asyncio
from collections import deque
from contextlib import suppress
from functools import partial

from nats import errors
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription
from nats.js import api
from nats.js.errors import NotFoundError

from eneros_llm.concurrency import call_on_loop
from eneros_llm.domain import InputError, Message
from eneros_llm.i18n import Text
from eneros_llm.messaging.mailbox import HAS_FAILED, Envelope, Mailbox, StoredEnvelope, wake
from eneros_llm.messaging.nats.link import Connection
from eneros_llm.messaging.requests import wrong_reply
from eneros_llm.messaging.wire import (
    lineage,
    pack,
    pack_refusal,
    read_head,
    require_sendable,
    token,
    unpack,
)

_REMEMBERED = 4096
"""How many settled envelopes are remembered, as their acknowledgement may have been lost."""


class Inbox:
    """One agent's consumer on the server. It lives on the link's loop."""

    def __init__(self, link: Connection, box: Mailbox) -> None:
        self._link, self.box, self._token = link, box, token(box.name)
        self._held: dict[str, str] = {}
        """By the id of each unsettled envelope, where to acknowledge it."""
        self._settled: dict[str, None] = {}
        self._to_settle, self._is_settling = deque[str](), False
        self.expected: dict[str, asyncio.Future[None]] = {}
        """Envelopes whose sender, on this worker, waits to see them arrive."""
        self._subscription: Subscription | None = None

    async def open(self) -> None:
        """Makes a new consumer, which gives, in order, all that no earlier holder has settled."""
        link, stream = self._link, self._link.stream("mail")
        await self.close()
        with suppress(NotFoundError):
            await link.js.delete_consumer(stream, self._token)
        address = link.subject("at", self._token)
        self._subscription = await link.client.subscribe(address, cb=self._receive)
        consumer = api.ConsumerConfig(
            durable_name=self._token,
            filter_subject=link.subject("mail", self._token),
            deliver_subject=address,
            ack_policy=api.AckPolicy.EXPLICIT,
            ack_wait=link.settings.lease_secs,
            max_ack_pending=self.box.size,
        )
        await link.js.add_consumer(stream, consumer)

    async def close(self) -> None:
        if subscription := self._subscription:
            self._subscription = None
            with suppress(errors.Error):
                await subscription.unsubscribe()

    async def _receive(self, msg: Msg) -> None:
        is_mail = msg.subject == self._link.subject("mail", self._token)
        try:
            await (self._take_mail if is_mail else self._take_request)(msg)
        except InputError as error:
            self.box.warn(Text("a message from the bus is set aside, as {why}", why=error))
            await msg.respond(b"" if is_mail else pack_refusal(error))

    async def _take_mail(self, msg: Msg) -> None:
        head = read_head(msg.data)
        if (id := str(head.get("id"))) in self._settled:
            await msg.respond(b"")
        elif id in self._held:
            self._held[id] = msg.reply
        else:
            message = unpack(msg.data, head, self.box.types)
            envelope = StoredEnvelope(message, head.get("sender"), id, partial(self._settle, id))
            if self.box.offer(envelope, already_accepted=True):
                self._held[id] = msg.reply
        if arrival := self.expected.get(id):
            call_on_loop(arrival.get_loop(), wake, arrival)

    async def _take_request(self, msg: Msg) -> None:
        head, box = read_head(msg.data), self.box
        request = _RemoteRequest(self._link, msg.reply, box.name, str(head.get("reply")))
        message = unpack(msg.data, head, box.types)
        if not box.answers:
            request.decline(box.name, HAS_FAILED)
        elif not box.offer(Envelope(message, head.get("sender"), request)):
            box.count_set_aside()
            request.decline(box.name, box.refuse())

    def _settle(self, id: str) -> None:
        """Queues an acknowledgement from any thread. Those queued meanwhile go in one batch."""
        self._to_settle.append(id)
        if not self._is_settling:
            self._is_settling = True
            self._link.spawn(self._acknowledge())

    async def _acknowledge(self) -> None:
        self._is_settling = False
        while self._to_settle:
            self._settled[id := self._to_settle.popleft()] = None
            if len(self._settled) > _REMEMBERED:
                del self._settled[next(iter(self._settled))]
            if where := self._held.pop(id, None):
                with suppress(errors.Error):  # it comes again, and is acknowledged then
                    await self._link.client.publish(where)


class _RemoteRequest:
    """A request from another process. Its answer is a message, or why there is none."""

    def __init__(self, link: Connection, inbox: str, name: str, reply: str) -> None:
        self._link, self._inbox, self._reply, self.awaited = link, inbox, reply, {name}

    def answer(self, name: str, reply: Message) -> None:
        require_sendable(reply)
        if self._reply not in lineage(type(reply)):
            raise wrong_reply(self._reply, name, reply)
        self._link.require_room(payload := pack(reply))
        self._send(payload)

    def decline(self, name: str, why: str) -> None:
        self._send(pack_refusal(why))

    def _send(self, payload: bytes) -> None:
        if self.awaited:
            self.awaited = set()
            self._link.spawn(self._link.client.publish(self._inbox, payload))
