"""Which agents there are on all workers, running or away, and what each subscribes to."""

import json
import time
import zlib
from collections.abc import Mapping

from nats.aio.msg import Msg
from nats.js import api, errors

from eneros_llm.domain import Message
from eneros_llm.messaging.exchange import names_in, not_subscribed_error, unknown_agent
from eneros_llm.messaging.nats.link import Connection
from eneros_llm.messaging.nats.streams import make_stream
from eneros_llm.messaging.relay import Addressees
from eneros_llm.messaging.wire import lineage

KEPT_DAYS = 7
"""How long an agent that no worker has stays listed, and its mail is kept."""
_WRONG_SEQUENCE = 10071

Takes = tuple[str, ...]


class Directory:
    """The list of agents, kept as one message in a stream. Only the link's loop changes it."""

    def __init__(self, link: Connection) -> None:
        self._link = link
        self.own: dict[str, Takes] = {}
        self._all: dict[str, Takes] = {}
        self._unwritten: set[str] = set()
        """Each is written once, or two versions of an agent would overwrite each other for ever."""
        self._routes: dict[type, list[str]] = {}

    async def connect(self) -> None:
        async def on_change(_: Msg) -> None:
            await self.refresh()

        await make_stream(self._link, "agents", max_msgs_per_subject=1)
        await self._link.client.subscribe(self._link.subject("enrolled"), cb=on_change)
        await self.refresh()

    def add(self, agents: Mapping[str, Takes]) -> None:
        self.own = {**self.own, **agents}
        self._unwritten |= agents.keys()
        self._all, self._routes = {**self._all, **agents}, {}

    async def refresh(self) -> None:
        """Reads the list, and rewrites it if it lacks this worker's agents or today's date."""
        link, today = self._link, int(time.time() // 86400)
        subject = link.subject("agents", "all")
        while True:
            try:
                kept = await link.js.get_last_msg(link.stream("agents"), subject)
                number, listed = kept.seq, json.loads(zlib.decompress(kept.data or b""))
            except errors.NotFoundError:
                number, listed = 0, {}
            listed = {name: row for name, row in listed.items() if row[0] >= today - KEPT_DAYS}
            self._all = {name: tuple(row[1]) for name, row in listed.items()} | self.own
            self._routes = {}
            news = {
                name: [today, takes]
                for name, takes in self.own.items()
                if listed.get(name, [0])[0] < today or name in self._unwritten
            }
            if not news:
                return
            expected = {api.Header.EXPECTED_LAST_SUBJECT_SEQUENCE.value: str(number)}
            whole = zlib.compress(json.dumps(listed | news).encode())
            try:
                await link.js.publish(subject, whole, headers=expected)
            except errors.APIError as error:
                if error.err_code != _WRONG_SEQUENCE:
                    raise
            else:
                self._unwritten -= news.keys()
                await link.client.publish(link.subject("enrolled"))
                return

    def readers(self, kind: type[Message], sender: str | None, to: Addressees) -> list[str]:
        """Returns the names of the agents that `Exchange.readers` would choose."""
        known, routes, names = self._all, self._routes, {*lineage(kind)}
        if to is None:
            if kind not in routes:
                routes[kind] = [name for name, takes in known.items() if names.intersection(takes)]
            return [name for name in routes[kind] if name != sender]
        for name in (addressed := names_in(to)):
            if name not in known:
                raise unknown_agent(name, known)
            if names.isdisjoint(known[name]):
                raise not_subscribed_error(name, known[name], kind)
        return addressed
