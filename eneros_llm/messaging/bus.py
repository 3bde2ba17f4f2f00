"""The bus as one sender sees it."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import lru_cache
from typing import Any, NamedTuple

from eneros_llm.concurrency import current_turn, no_heartbeat
from eneros_llm.domain import InputError, Message, NoResponderError
from eneros_llm.messaging.deadlines import deadlines_on
from eneros_llm.messaging.exchange import Exchange, Undelivered, message_types, names_in
from eneros_llm.messaging.mailbox import HAS_FAILED, Envelope, Mailbox
from eneros_llm.messaging.relay import Addressees
from eneros_llm.messaging.requests import Replies, Reply, Request
from eneros_llm.messaging.subscription import Received, Subscription
from eneros_llm.messaging.wire import require_sendable

_LONGEST_KEY = 200


class Receipt(NamedTuple):
    """What became of a message that was published."""

    accepted: int
    """How many mailboxes took the message."""
    set_aside: tuple[str, ...]
    """The readers that had no room for it."""


@lru_cache
def _all_accepted(count: int) -> Receipt:
    return Receipt(count, ())


class Bus:
    """Publishes, requests and subscribes, in the name of one sender."""

    def __init__(
        self,
        exchange: Exchange,
        sender: str | None = None,
        on_broadcast: Callable[[Envelope], None] | None = None,
    ) -> None:
        self._exchange, self._sender, self._on_broadcast = exchange, sender, on_broadcast

    async def publish(
        self, message: Message, *, to: Addressees = None, key: str | None = None
    ) -> Receipt:
        """Sends to all who subscribe to its class, except the sender, or to the agents in `to`.

        An agent that took a message with the same `key` in the last two minutes does not get it.
        """
        require_sendable(message)
        envelope, accepted, full = Envelope(message, self._sender, None), 0, []
        if key is not None or self._exchange.relay:
            return await self._publish_keyed_or_relayed(envelope, to, key)
        for box in self._exchange.readers(type(message), self._sender, to):
            if box.offer(envelope):
                accepted += 1
            else:
                full.append(box)
        if self._on_broadcast and to is None:
            self._on_broadcast(envelope)
        if not full:
            return _all_accepted(accepted)
        refused = await self._wait_for_room(envelope, full)
        return Receipt(accepted + len(full) - len(refused), refused)

    def request(
        self, message: Message, reply: type[Reply], *, to: Addressees = None, timeout: float = 5
    ) -> Coroutine[Any, Any, Reply]:
        """The first reply, which is of the class `reply`. `timeout` is in real seconds."""
        return self._ask(message, reply, to, timeout, first=True)

    def request_all(
        self, message: Message, reply: type[Reply], *, to: Addressees = None, timeout: float = 5
    ) -> Coroutine[Any, Any, Replies[Reply]]:
        """Every reply that comes in time, by agent. The result's `missing` names the others."""
        return self._ask(message, reply, to, timeout, first=False)

    def subscribe(self, *types: type[Received]) -> Subscription[Received]:
        """Collects messages for code outside agents: of these classes, or else of all."""
        return Subscription(self._exchange, message_types(types or Message, "subscribe"))

    @property
    def undelivered(self) -> list[Undelivered]:
        """The latest messages that were set aside, oldest first."""
        return [*self._exchange.undelivered]

    async def _publish_keyed_or_relayed(
        self, envelope: Envelope, to: Addressees, key: str | None
    ) -> Receipt:
        if not (key is None or (isinstance(key, str) and 0 < len(key) <= _LONGEST_KEY)):
            raise InputError(
                "A key is a text of 1 to {most} characters, not {key!r:.60}.",
                most=_LONGEST_KEY,
                key=key,
            )
        exchange, kind = self._exchange, type(envelope.message)
        to = to if to is None else names_in(to)
        if relay := exchange.relay:
            with no_heartbeat():
                accepted, refused = await relay.send(envelope, to, key)
            boxes = [
                b for b in exchange.subscriptions() if to is None and issubclass(kind, b.types)
            ]
        else:
            accepted, refused, boxes = 0, (), [*exchange.readers(kind, self._sender, to)]
        full, agents = [], {*boxes}.difference(exchange.subscriptions()) if key else set()
        for box in boxes:
            if key and box in agents:
                if exchange.has_seen_key(box, key):
                    continue
                exchange.remember(box, key, has_it=True)
            if not box.offer(envelope):
                full.append(box)
        if self._on_broadcast and to is None:
            self._on_broadcast(envelope)
        refusing = await self._wait_for_room(envelope, full) if full else ()
        for box in full if key else ():
            exchange.remember(box, str(key), has_it=box.name not in refusing)
        return Receipt(accepted + len(boxes) - len(refusing), refused + refusing)

    async def _ask(
        self, message: Message, reply: type[Message], to: Addressees, secs: float, *, first: bool
    ) -> Any:
        request = Request(reply, secs, first)
        require_sendable(message)
        envelope, full = Envelope(message, self._sender, request), []
        try:
            if relay := self._exchange.relay:
                to = to if to is None else names_in(to)
                remote = await relay.remote_readers(envelope, to)
                to = to and [name for name in to if name not in remote]
            readers = self._exchange.readers(type(message), self._sender, to)
        except InputError as error:
            raise NoResponderError(str(error)) from None
        if relay:
            for name in remote:
                request.awaited.add(name)
                relay.ask(name, envelope, request)
        for box in readers:
            if box.answers:
                request.awaited.add(box.name)
                if not box.offer(envelope):
                    full.append(box)
            elif to is not None:
                request.missing[box.name] = HAS_FAILED
        if not request.awaited:
            return request.result(message)
        (deadlines := deadlines_on(request.loop)).add(request.settled, secs)
        if turn := current_turn.get():
            turn.excuse()
        try:
            if full:
                await self._wait_for_room(envelope, full)
            await request.settled
        finally:
            del deadlines.due[request.settled]
            if turn:
                turn.end_excuse()
        return request.result(message)

    async def _wait_for_room(self, envelope: Envelope, full: list[Mailbox]) -> tuple[str, ...]:
        with no_heartbeat():
            taken = await asyncio.gather(*(box.offer_and_wait(envelope) for box in full))
        refusing = [box for box, took in zip(full, taken, strict=True) if not took]
        for box in refusing:
            self._exchange.set_aside(box, envelope, box.refuse())
        return tuple(box.name for box in refusing)
