"""Carries a site's messages between processes."""

import asyncio
import hashlib
import secrets
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import cast

from nats import errors
from nats.aio.msg import Msg

from eneros_llm.domain import EnerosError, InputError, StateError
from eneros_llm.i18n import Text
from eneros_llm.ledger import require_term
from eneros_llm.messaging.exchange import Exchange, Undelivered
from eneros_llm.messaging.mailbox import WAS_FULL, Envelope, Mailbox
from eneros_llm.messaging.nats.directory import Directory
from eneros_llm.messaging.nats.inbox import Inbox
from eneros_llm.messaging.nats.link import Connection
from eneros_llm.messaging.nats.mail import MAX_IN_FLIGHT, Mail
from eneros_llm.messaging.nats.studies import NatsStudies
from eneros_llm.messaging.relay import Addressees
from eneros_llm.messaging.requests import Request
from eneros_llm.messaging.wire import Kinds, pack, read_head, token, unpack, unpack_refusal

_RENEWAL_SECS = 3600


class NatsRelay:
    def __init__(self, link: Connection, exchange: Exchange) -> None:
        self._link, self._exchange, self._directory = link, exchange, Directory(link)
        self._mail, self._hosting = Mail(link, exchange.queue_size), cast(Mail | None, None)
        self._process, self._is_listening = secrets.token_hex(8), False
        self._listened_on: object = None
        link.on_connect += [self._directory.connect, self._listen]
        self.studies = NatsStudies(link)
        link.spawn(self._renew())

    # From any loop or thread

    async def enrol(self, agents: Mapping[str, Kinds]) -> None:
        self._directory.add({n: tuple(k.__name__ for k in kinds) for n, kinds in agents.items()})
        await asyncio.wrap_future(
            self._link.submit(self._link.ensure_on_connect(self._directory.refresh))
        )

    async def host(self, boxes: list[Mailbox]) -> None:
        """Serves the mailboxes by a connection on their own loop, to spare changes of thread."""
        if not self._hosting:
            self._hosting = Mail(self._link.on_this_loop(), self._exchange.queue_size)
            self._hosting.link.start()
        await self._hosting.host(boxes)

    def release(self, box: Mailbox) -> None:
        if hosting := self._hosting:
            hosting.release(box)

    async def end_hosting(self) -> None:
        if hosting := self._hosting:
            self._hosting = None
            await hosting.link.end()

    def listen(self) -> None:
        if not self._is_listening:
            self._is_listening = True
            with suppress(StateError):  # then it begins with the next connection
                self._link.submit(self._link.ensure_on_connect(self._listen)).result()

    async def send(
        self, envelope: Envelope, to: Addressees, key: str | None
    ) -> tuple[int, tuple[str, ...]]:
        require_term()
        mail = self._hosting
        if mail and mail.link.loop is asyncio.get_running_loop():
            return await self._send(mail, envelope, to, key)
        return await asyncio.wrap_future(
            self._link.submit(self._send(self._mail, envelope, to, key))
        )

    def post(self, envelope: Envelope) -> None:
        self._link.spawn(self._post(envelope))

    async def remote_readers(self, envelope: Envelope, to: Addressees) -> list[str]:
        try:
            readers = await self._readers(envelope, to)
        except StateError:  # those on this worker can still be asked
            readers = self._directory.readers(type(envelope.message), envelope.sender, to)
        return [name for name in readers if name not in self._inboxes]

    def ask(self, name: str, envelope: Envelope, request: Request) -> None:
        self._link.spawn(self._ask(name, envelope, request))

    def close(self) -> None:
        self._link.close()

    @property
    def _inboxes(self) -> Mapping[str, Inbox]:
        return hosting.inboxes if (hosting := self._hosting) else {}

    async def _readers(self, envelope: Envelope, to: Addressees) -> list[str]:
        look = partial(self._directory.readers, type(envelope.message), envelope.sender, to)

        async def look_again() -> list[str]:
            with suppress(InputError):
                return look()
            await self._directory.refresh()  # word of a new agent may still be on its way
            return look()

        if self._link.is_up:
            with suppress(InputError):
                return look()
        return await asyncio.wrap_future(self._link.submit(self._link.retry(look_again)))

    async def _send(
        self,
        mail: Mail,
        envelope: Envelope,
        to: Addressees,
        key: str | None,
        *,
        remote_only: bool = False,
    ) -> tuple[int, tuple[str, ...]]:
        """Stores the envelope for each of its readers. It runs on the loop of `mail`."""
        readers, id, here = await self._readers(envelope, to), secrets.token_hex(12), self._inboxes
        readers = [name for name in readers if not (remote_only and name in here)]
        payload = pack(envelope.message, id=id, process=self._process, sender=envelope.sender)
        self._link.require_room(payload)
        once = hashlib.sha256(key.encode(errors="replace")).hexdigest() if key else id
        store, taken = partial(mail.store, payload, id, once, here), []
        for start in range(0, len(readers), MAX_IN_FLIGHT):
            wave = readers[start : start + MAX_IN_FLIGHT]
            taken += await asyncio.gather(*map(store, wave)) if wave[1:] else [await store(*wave)]
        if to is None:
            with suppress(errors.Error, StateError):
                heard = mail.link.subject("heard")
                await mail.link.retry(lambda: mail.link.client.publish(heard, payload))
        full = tuple(name for name, took in zip(readers, taken, strict=True) if not took)
        for name in full:
            self._set_aside(envelope, name, WAS_FULL)
        return sum(taken), full

    # On the link's loop

    async def _renew(self) -> None:
        while True:
            await asyncio.sleep(_RENEWAL_SECS)
            with suppress(StateError):
                await self._link.retry(self._directory.refresh)

    async def _listen(self) -> None:
        if self._is_listening and self._listened_on is not (client := self._link.client):
            self._listened_on = client
            await client.subscribe(self._link.subject("heard"), cb=self._on_message)
            await client.flush()

    async def _on_message(self, msg: Msg) -> None:
        head = read_head(msg.data)
        if head.get("process") != self._process:
            for box in self._exchange.subscriptions():
                with suppress(InputError):  # it is not of the classes subscribed to
                    message = unpack(msg.data, head, box.types)
                    self._exchange.deliver(box, Envelope(message, head["sender"], None))

    async def _post(self, envelope: Envelope) -> None:
        try:
            await self._send(self._mail, envelope, None, None, remote_only=True)
        except EnerosError as error:
            for name in await self.remote_readers(envelope, None):
                self._set_aside(envelope, name, str(error))

    async def _ask(self, name: str, envelope: Envelope, request: Request) -> None:
        link = self._link
        payload = pack(envelope.message, reply=request.reply_type.__name__, sender=envelope.sender)
        try:
            if not link.is_up:
                raise InputError("the bus cannot be reached")
            link.require_room(payload)
            got = await link.client.request(
                link.subject("at", token(name)), payload, request.timeout
            )
            if (why := unpack_refusal(got.data)) is not None:
                raise InputError(why)
            request.answer(name, unpack(got.data, read_head(got.data), (request.reply_type,)))
        except errors.NoRespondersError:
            request.decline(name, Text("it is not running"))
        except errors.TimeoutError:
            pass  # the asker's own deadline has come too
        except (InputError, errors.Error) as error:
            request.decline(name, str(error))

    def _set_aside(self, envelope: Envelope, name: str, why: str) -> None:
        self._exchange.undelivered.append(Undelivered(envelope.message, name, envelope.sender, why))
