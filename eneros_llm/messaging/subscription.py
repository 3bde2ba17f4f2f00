"""Messages for code that is not an agent."""

import asyncio
import logging
from typing import Generic, Self, TypeVar

from eneros_llm.concurrency import call_on_loop
from eneros_llm.domain import Message
from eneros_llm.i18n import Text
from eneros_llm.messaging.exchange import Exchange
from eneros_llm.messaging.mailbox import Mailbox, wake

log = logging.getLogger(__name__)

Received = TypeVar("Received", bound=Message)


class Subscription(Generic[Received]):
    """Collects messages from when it is made until it is closed. Read it with `async for`."""

    def __init__(self, exchange: Exchange, types: tuple[type[Message], ...]) -> None:
        name = Text("a subscription to {kinds}", kinds=", ".join(k.__name__ for k in types))
        lagging = Text("Nobody keeps up with {name}, so messages are set aside.", name=name)
        self._exchange, self._readers = exchange, list[asyncio.Future[None]]()
        self._box = Mailbox(
            name, types, exchange.queue_size, self._wake_readers, lambda _: log.warning(lagging)
        )
        exchange.attach(self._box, addressable=False)

    def close(self) -> None:
        self._exchange.detach(self._box, Text("the subscription was closed"))
        self._wake_readers()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Received:
        box = self._box
        while not box.envelopes:
            if box.is_closed:
                raise StopAsyncIteration
            self._readers.append(arrival := asyncio.get_running_loop().create_future())
            try:
                if not (box.envelopes or box.is_closed):  # another thread may have come between
                    await arrival
            finally:
                self._readers.remove(arrival)
        return box.take().message  # type: ignore[return-value]

    def _wake_readers(self) -> None:
        for arrival in [*self._readers]:
            call_on_loop(arrival.get_loop(), wake, arrival)
