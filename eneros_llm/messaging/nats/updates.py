"""Shared state's log of updates, as a stream. Writers need no turns, as any order merges alike."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Self

from nats.js.errors import NotFoundError

from eneros_llm.domain import InputError
from eneros_llm.ledger import Ledger, require_term
from eneros_llm.messaging.crdt import Replica
from eneros_llm.messaging.nats.link import Connection
from eneros_llm.messaging.nats.streams import make_stream


class NatsUpdates:
    def __init__(self, link: Connection, ledger: Ledger) -> None:
        self._link, self._ledger = link, ledger
        self._stream, self._subject = link.stream("shared"), link.subject("shared", "update")
        self.era = 0
        link.on_connect += [self._connect]

    @contextmanager
    def opened(self, *, write: bool) -> Iterator[Self]:
        if write:
            require_term()
        yield self

    def after(self, number: int) -> list[tuple[int, bytes]]:
        """Returns the updates after `number`. A new stream begins with the ledger's updates."""
        link = self._link
        if (found := link.submit(link.retry(partial(self._after, number))).result()) or number:
            return found
        with self._ledger.transaction(write=False) as tx:
            earlier = tx.updates.after(0)
        if not earlier:
            return []
        whole = Replica()
        for _, update in earlier:
            whole.merge(update)
        self.add(whole.export())
        return self.after(0)

    def add(self, update: bytes) -> int:
        link, headers = self._link, {"Nats-Msg-Id": secrets.token_hex(12)}

        async def attempt() -> int:
            link.require_room(update)
            return (await link.js.publish(self._subject, update, headers=headers)).seq

        return link.submit(link.retry(attempt)).result()

    def compact(self, number: int, whole: bytes) -> None:
        link = self._link
        with suppress(InputError):  # too large for one message, so the updates stay
            self.add(whole)
            link.submit(link.retry(lambda: link.js.purge_stream(self._stream, number + 1))).result()

    async def _connect(self) -> None:
        await make_stream(self._link, "shared")
        self.era += 1

    async def _after(self, number: int) -> list[tuple[int, bytes]]:
        js, found = self._link.js, []
        while (state := (await js.stream_info(self._stream)).state).last_seq > number:
            for each in range(max(number + 1, state.first_seq), state.last_seq + 1):
                try:
                    found.append((each, (await js.get_msg(self._stream, each)).data or b""))
                except NotFoundError:  # folded meanwhile, into one that comes later
                    number = each
                    break
            else:
                break
        return found
