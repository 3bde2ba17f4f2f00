"""Carries a site's messages between processes. Each agent's mailbox is a subject of one stream."""

import asyncio
import hashlib
import secrets
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import cast

from nats import errors
from nats.aio.msg import Msg
from nats.js import api
from nats.js.errors import APIError

from eneros_llm.domain import EnerosError, InputError, StateError
from eneros_llm.ledger import require_term
from eneros_llm.messaging.exchange import KEY_SECS, Exchange, Undelivered
from eneros_llm.messaging.mailbox import Letter, Mailbox, wake
from eneros_llm.messaging.relay import Addressees
from eneros_llm.messaging.requests import Request
from eneros_llm.messaging.served.directory import KEPT_DAYS, Directory
from eneros_llm.messaging.served.inbox import Inbox
from eneros_llm.messaging.served.link import Link
from eneros_llm.messaging.served.studies import NatsStudies
from eneros_llm.messaging.served.wire import Kinds, head_of, packed, token, unpacked

_WAVE = 256
"""Requests to the server that are out at once."""
_ROOM_SECS = _ARRIVAL_SECS = 1.0
_RENEWAL_SECS = 3600
_FULL = "maximum messages per subject"


class NatsRelay:
    def __init__(self, link: Link, exchange: Exchange) -> None:
        self._link, self._exchange, self._directory = link, exchange, Directory(link)
        self._inboxes: dict[str, Inbox] = {}
        self._lagging: set[str] = set()
        self._process, self._is_overhearing = secrets.token_hex(8), False
        self._opening, self._listened_on = asyncio.Lock(), cast(object, None)
        link.on_connect += [self._connect]
        self.studies = NatsStudies(link)
        link.spawn(self._renew())

    # From any loop or thread

    async def enrol(self, agents: Mapping[str, Kinds]) -> None:
        self._directory.add({n: tuple(k.__name__ for k in kinds) for n, kinds in agents.items()})
        await asyncio.wrap_future(self._link.submit(self._link.arrange(self._directory.refresh)))

    async def host(self, boxes: list[Mailbox]) -> None:
        inboxes = {box.name: Inbox(self._link, box) for box in boxes if box.types}
        self._inboxes = self._inboxes | inboxes
        opening = partial(self._open, [*inboxes.values()])
        await asyncio.wrap_future(self._link.submit(self._link.arrange(opening)))

    def release(self, box: Mailbox) -> None:
        if (inbox := self._inboxes.get(box.name)) and inbox.box is box:
            del self._inboxes[box.name]
            self._link.spawn(inbox.close())

    def overhear(self) -> None:
        if not self._is_overhearing:
            self._is_overhearing = True
            with suppress(StateError):  # then it begins with the next connection
                self._link.submit(self._link.arrange(self._listen)).result()

    async def send(
        self, letter: Letter, to: Addressees, key: str | None
    ) -> tuple[int, tuple[str, ...]]:
        require_term()
        return await asyncio.wrap_future(self._link.submit(self._send(letter, to, key)))

    def post(self, letter: Letter) -> None:
        self._link.spawn(self._post(letter))

    async def far_readers(self, letter: Letter, to: Addressees) -> list[str]:
        if not self._link.is_up or to is not None:
            return await asyncio.wrap_future(self._link.submit(self._far_readers(letter, to)))
        readers = self._directory.readers(type(letter.message), letter.sender, to)
        return [name for name in readers if name not in self._inboxes]

    def ask(self, name: str, letter: Letter, request: Request) -> None:
        self._link.spawn(self._ask(name, letter, request))

    def close(self) -> None:
        self._link.close()

    # On the link's loop

    async def _connect(self) -> None:
        await self._link.make_stream(
            "mail",
            retention=api.RetentionPolicy.WORK_QUEUE,
            max_msgs_per_subject=self._exchange.queue_size,
            discard=api.DiscardPolicy.NEW,
            discard_new_per_subject=True,
            max_age=KEPT_DAYS * 86400,
            duplicate_window=KEY_SECS,
        )
        await self._directory.connect()
        opened: set[Inbox] = set()
        while waiting := [each for each in self._inboxes.values() if each not in opened]:
            await self._open(waiting)
            opened.update(waiting)
        await self._listen()

    async def _open(self, inboxes: list[Inbox]) -> None:
        async with self._opening:
            for start in range(0, len(inboxes), _WAVE):
                wave = [each for each in inboxes[start : start + _WAVE] if not each.box.is_closed]
                await asyncio.gather(*(each.open() for each in wave))

    async def _renew(self) -> None:
        while True:
            await asyncio.sleep(_RENEWAL_SECS)
            with suppress(StateError):
                await self._link.insist(self._directory.refresh)

    async def _listen(self) -> None:
        if self._is_overhearing and self._listened_on is not (client := self._link.client):
            self._listened_on = client
            await client.subscribe(self._link.subject("heard"), cb=self._hear)
            await client.flush()

    async def _hear(self, msg: Msg) -> None:
        head = head_of(msg.data)
        if head.get("process") != self._process:
            for box in self._exchange.subscriptions():
                with suppress(InputError):  # it is not of the classes subscribed to
                    message = unpacked(msg.data, head, box.types)
                    self._exchange.hand(box, Letter(message, head["sender"], None))

    async def _readers(self, letter: Letter, to: Addressees) -> list[str]:
        async def look() -> list[str]:
            try:
                return self._directory.readers(type(letter.message), letter.sender, to)
            except InputError:  # word of a new agent may still be on its way
                await self._directory.refresh()
                return self._directory.readers(type(letter.message), letter.sender, to)

        return await self._link.insist(look)

    async def _far_readers(self, letter: Letter, to: Addressees) -> list[str]:
        try:
            readers = await self._readers(letter, to)
        except StateError:  # those on this worker can still be asked
            readers = self._directory.readers(type(letter.message), letter.sender, to)
        return [name for name in readers if name not in self._inboxes]

    async def _send(
        self, letter: Letter, to: Addressees, key: str | None, *, far_only: bool = False
    ) -> tuple[int, tuple[str, ...]]:
        readers, id = await self._readers(letter, to), secrets.token_hex(12)
        readers = [name for name in readers if not (far_only and name in self._inboxes)]
        payload = packed(letter.message, id=id, process=self._process, sender=letter.sender)
        self._link.require_room(payload)
        once = hashlib.sha256(key.encode(errors="replace")).hexdigest() if key else id
        store, taken = partial(self._store, letter, payload, id, once), []
        for start in range(0, len(readers), _WAVE):
            wave = readers[start : start + _WAVE]
            taken += await asyncio.gather(*map(store, wave)) if wave[1:] else [await store(*wave)]
        if to is None:
            with suppress(errors.Error):
                await self._link.client.publish(self._link.subject("heard"), payload)
        return sum(taken), tuple(n for n, took in zip(readers, taken, strict=True) if not took)

    async def _store(self, letter: Letter, payload: bytes, id: str, once: str, name: str) -> bool:
        """Whether the server has it. A full mailbox gets a moment, unless it is known to lag."""
        link, subject = self._link, self._link.subject("mail", token(name))
        headers, began = {"Nats-Msg-Id": f"{once}.{token(name)}"}, monotonic()

        async def attempt() -> api.PubAck | None:
            try:
                return await link.js.publish(subject, payload, headers=headers)
            except APIError as error:
                if _FULL in (error.description or ""):
                    return None
                raise

        # So that, as on the embedded bus, an agent of this process has it once `publish` returns.
        expected = inbox.expected if (inbox := self._inboxes.get(name)) else {}
        arrival = expected[id] = link.loop.create_future()
        try:
            while not (stored := await link.insist(attempt)):
                if name in self._lagging or monotonic() - began > _ROOM_SECS:
                    self._lagging.add(name)
                    self._set_aside(letter, name, "the mailbox was full")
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

    async def _post(self, letter: Letter) -> None:
        try:
            await self._send(letter, None, None, far_only=True)
        except EnerosError as error:
            for name in await self._far_readers(letter, None):
                self._set_aside(letter, name, str(error))

    async def _ask(self, name: str, letter: Letter, request: Request) -> None:
        link = self._link
        payload = packed(letter.message, reply=request.reply_type.__name__, sender=letter.sender)
        try:
            if not link.is_up:
                raise InputError("the bus cannot be reached")
            link.require_room(payload)
            got = await link.client.request(
                link.subject("at", token(name)), payload, request.timeout
            )
            if got.data.startswith(b"!"):
                raise InputError(got.data[1:].decode(errors="replace"))
            request.answer(name, unpacked(got.data, head_of(got.data), (request.reply_type,)))
        except errors.NoRespondersError:
            request.pass_over(name, "it is not running")
        except errors.TimeoutError:
            pass  # the asker's own deadline has come too
        except (InputError, errors.Error) as error:
            request.pass_over(name, str(error))

    def _set_aside(self, letter: Letter, name: str, why: str) -> None:
        self._exchange.undelivered.append(Undelivered(letter.message, name, letter.sender, why))
