"""The bus as one sender sees it."""

import asyncio
from collections.abc import Callable
from typing import NamedTuple

from eneros_llm.domain import InputError, Message, NoResponderError, ReplyTimeoutError, listed
from eneros_llm.messaging.exchange import (
    Addressees,
    Exchange,
    Undelivered,
    message_types,
    require_sendable,
)
from eneros_llm.messaging.mailbox import Letter, Mailbox, wake
from eneros_llm.messaging.requests import Replies, Reply, Request
from eneros_llm.messaging.subscription import Heard, Subscription
from eneros_llm.pacing import current_turn, excused

MAX_TIMEOUT_SECS = 3600


class Receipt(NamedTuple):
    accepted: int
    """How many mailboxes took the message."""
    set_aside: tuple[str, ...]
    """The readers that had no room for it."""


class Bus:
    def __init__(
        self,
        exchange: Exchange,
        sender: str | None = None,
        overhear: Callable[[Letter], None] | None = None,
    ) -> None:
        self._exchange, self._sender, self._overhear = exchange, sender, overhear

    async def publish(self, message: Message, *, to: Addressees = None) -> Receipt:
        """To all who subscribe to its class, except the sender, or to the agents named in `to`."""
        require_sendable(message)
        letter, accepted, full = Letter(message, self._sender, None), 0, []
        for box in self._exchange.readers(type(message), self._sender, to):
            if box.offer(letter):
                accepted += 1
            else:
                full.append(box)
        if self._overhear and to is None:
            self._overhear(letter)
        if not full:
            return Receipt(accepted, ())
        refused = await self._insist(letter, full)
        return Receipt(accepted + len(full) - len(refused), refused)

    async def request(
        self, message: Message, reply: type[Reply], *, to: Addressees = None, timeout: float = 5
    ) -> Reply:
        """The first reply, which is of the class `reply`. `timeout` is in real seconds."""
        request = await self._ask(message, reply, to, timeout, first=True)
        for answer in request.replies.values():
            return answer  # type: ignore[no-any-return]
        name = type(message).__name__
        if request.awaited:
            raise ReplyTimeoutError(
                f"No reply to {name} came from {listed(sorted(request.awaited))} within "
                f"{timeout:g} s. Look at its health, or raise the timeout."
            )
        causes = listed(f"{who}: {why}" for who, why in request.replies.missing.items())
        nobody = "No supervised agent takes it; one must list it in `subscribes`"
        raise NoResponderError(f"{name} has no responder. {causes or nobody}.")

    async def request_all(
        self, message: Message, reply: type[Reply], *, to: Addressees = None, timeout: float = 5
    ) -> Replies[Reply]:
        """Every reply that comes in time, by agent. The result's `missing` names the others."""
        request = await self._ask(message, reply, to, timeout, first=False)
        late = dict.fromkeys(sorted(request.awaited), f"no reply within {timeout:g} s")
        request.replies.missing |= late
        return request.replies

    def subscribe(self, *types: type[Heard]) -> Subscription[Heard]:
        """For code outside agents. With no class named, it hears every message."""
        return Subscription(self._exchange, message_types(types or Message, "subscribe"))

    @property
    def undelivered(self) -> list[Undelivered]:
        """The latest messages that were set aside, oldest first."""
        return [*self._exchange.undelivered]

    async def _ask(
        self, message: Message, reply: type[Message], to: Addressees, timeout: float, *, first: bool
    ) -> Request:
        require_sendable(message)
        if not (isinstance(reply, type) and issubclass(reply, Message)):
            raise InputError(f"A reply's class is a subclass of Message, not {reply!r:.60}.")
        if not (isinstance(timeout, int | float) and 0 < timeout <= MAX_TIMEOUT_SECS):
            raise InputError(
                f"A timeout is above 0 and at most {MAX_TIMEOUT_SECS} s, not {timeout!r:.40}."
            )
        try:
            readers = self._exchange.readers(type(message), self._sender, to)
        except InputError as error:
            raise NoResponderError(str(error)) from None
        boxes = [box for box in readers if box.answers]
        request = Request(reply, [box.name for box in boxes], first=first)
        if to is not None:
            request.replies.missing |= {b.name: "it has failed" for b in readers if not b.answers}
        if boxes:
            await self._await_replies(Letter(message, self._sender, request), boxes, timeout)
        return request

    async def _await_replies(self, letter: Letter, boxes: list[Mailbox], timeout: float) -> None:
        assert letter.request
        settled, turn = letter.request.settled, current_turn.get()
        timer = settled.get_loop().call_later(timeout, wake, settled)
        if turn:
            turn.excuse()
        try:
            if full := [box for box in boxes if not box.offer(letter)]:
                await self._insist(letter, full)
            await settled
        finally:
            timer.cancel()
            if turn:
                turn.end_excuse()

    async def _insist(self, letter: Letter, full: list[Mailbox]) -> tuple[str, ...]:
        with excused():
            taken = await asyncio.gather(*(box.offer_patiently(letter) for box in full))
        refusing = [box for box, took in zip(full, taken, strict=True) if not took]
        for box in refusing:
            self._exchange.set_aside(box, letter, box.refuse())
        return tuple(box.name for box in refusing)
