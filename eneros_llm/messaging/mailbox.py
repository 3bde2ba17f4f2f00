"""One reader's bounded queue. Any thread may offer it an envelope."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable
from typing import Protocol

from eneros_llm.concurrency import call_on_loop
from eneros_llm.domain import Message
from eneros_llm.i18n import Text

_POLL_SECS = 0.02
_KEEPING_UP = 20
"""How many envelopes a reader must take between two polls to count as keeping up."""
_SLOW_POLLS, _MOST_POLLS = 2, 50
WAS_FULL, HAS_FAILED = Text("the mailbox was full"), Text("it has failed")


class OpenRequest(Protocol):
    """A request, as its responders see it."""

    awaited: set[str]

    def answer(self, name: str, reply: Message) -> None: ...

    def decline(self, name: str, why: str) -> None: ...


class Envelope:
    """A message with its sender and, if it asks for a reply, its request."""

    __slots__ = ("message", "request", "sender")
    id: str | None = None

    def __init__(self, message: Message, sender: str | None, request: OpenRequest | None) -> None:
        self.message, self.sender, self.request = message, sender, request

    def settle(self) -> None:
        """Notes that its reader is done with it."""


class StoredEnvelope(Envelope):
    """An envelope that is also stored, and comes again to any worker until it is settled."""

    def __init__(
        self, message: Message, sender: str | None, id: str, on_settled: Callable[[], None]
    ) -> None:
        super().__init__(message, sender, None)
        self.id, self._on_settled = id, on_settled

    def settle(self) -> None:
        self._on_settled()


class Mailbox:
    def __init__(
        self,
        name: str,
        types: tuple[type[Message], ...],
        size: int,
        arrived: Callable[[], None],
        warn: Callable[[str], None],
    ) -> None:
        """`arrived` is called when it stops being empty, and `warn` when it starts to refuse."""
        self.name, self.types, self.size = name, types, size
        self._arrived, self.warn = arrived, warn
        self.envelopes: deque[Envelope] = deque()
        self.received = self.taken = self.set_aside = 0
        self.answers = False
        """Whether requests may go to it."""
        self.awaits_turn = False
        """Its reader is ready and the loop is busy, so a full mailbox is not the reader's fault."""
        self.is_closed = self._lagging = False
        self._lock = threading.Lock()
        self._senders: list[asyncio.Future[None]] = []

    def offer(self, envelope: Envelope, already_accepted: bool = False) -> bool:
        with self._lock:
            envelopes = self.envelopes
            if (len(envelopes) >= self.size and not already_accepted) or self.is_closed:
                return False
            self.received += 1
            envelopes.append(envelope)
            is_first = len(envelopes) == 1  # read afterwards, as the reader takes without the lock
        if is_first:
            self._arrived()
        return True

    async def offer_and_wait(self, envelope: Envelope) -> bool:
        """Waits for room while the reader keeps up, and for a second at most."""
        loop, slow_polls = asyncio.get_running_loop(), 0
        for _ in range(_MOST_POLLS):
            if self._lagging or self.is_closed or slow_polls == _SLOW_POLLS:
                break
            taken, room = self.taken, loop.create_future()
            self._senders.append(room)
            await asyncio.wait([room], timeout=_POLL_SECS)
            keeps_up = room.done() or self.awaits_turn or self.taken - taken >= _KEEPING_UP
            if keeps_up and self.offer(envelope):
                return True
            slow_polls = 0 if keeps_up else slow_polls + 1
        return self.offer(envelope)

    def take(self) -> Envelope:
        envelope = self.envelopes.popleft()
        self.taken += 1
        if not self.envelopes:
            self._lagging = False
        if self._senders and len(self.envelopes) <= self.size // 2:
            while self._senders:
                room = self._senders.pop()
                call_on_loop(room.get_loop(), wake, room)
        return envelope

    def refuse(self) -> str:
        """Counts an envelope that it had no room for, and says why."""
        with self._lock:
            self.received += 1
            was_lagging, self._lagging = self._lagging, True
        if self.is_closed:
            return Text("its reader takes no more messages")
        if not was_lagging:
            self.warn(
                Text(
                    "its mailbox is full at {size} messages, so new ones are set aside. Make its "
                    "step quicker, or raise [agent] message_queue_size.",
                    size=self.size,
                )
            )
        return WAS_FULL

    def count_set_aside(self) -> None:
        with self._lock:
            self.set_aside += 1

    def close(self) -> None:
        with self._lock:
            self.is_closed = True


def wake(waiter: asyncio.Future[None]) -> None:
    if not waiter.done():
        waiter.set_result(None)
