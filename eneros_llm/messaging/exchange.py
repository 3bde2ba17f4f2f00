"""Knows a site's mailboxes, and keeps what could not be delivered to them."""

import threading
from collections import defaultdict, deque
from collections.abc import Iterable
from time import monotonic
from typing import NamedTuple

from eneros_llm.domain import InputError, Message, suggest
from eneros_llm.i18n import listed, term
from eneros_llm.messaging.mailbox import Envelope, Mailbox
from eneros_llm.messaging.relay import Addressees, Relay

KEPT_UNDELIVERED = 10_000
KEY_SECS = 120
"""How long a key keeps a message from being sent again."""


class Undelivered(NamedTuple):
    """A message that was set aside, and why."""

    message: Message
    to: str
    sender: str | None
    why: str


class Exchange:
    def __init__(self, queue_size: int) -> None:
        self.queue_size = queue_size
        self.undelivered: deque[Undelivered] = deque(maxlen=KEPT_UNDELIVERED)
        self._named: dict[str, Mailbox] = {}
        self._by_type: dict[type, dict[Mailbox, None]] = defaultdict(dict)
        self._routes: dict[type, tuple[Mailbox, ...]] = {}
        self._subscriptions: dict[Mailbox, None] = {}
        self._keys: dict[tuple[str, Mailbox], float] = {}
        self._lock = threading.Lock()
        self.relay: Relay | None = None

    def attach(self, box: Mailbox, *, addressable: bool = True) -> None:
        with self._lock:
            if addressable:
                self._named[box.name] = box
            else:
                self._subscriptions[box] = None
            for kind in box.types:
                self._by_type[kind][box] = None
            self._routes = {}
        if self.relay and not addressable:
            self.relay.listen()

    def detach(self, box: Mailbox, why: str) -> None:
        """Closes a mailbox. What only it holds is set aside, as is all that comes afterwards."""
        box.close()
        if self.relay:
            self.relay.release(box)
        with self._lock:
            self._subscriptions.pop(box, None)
            for kind in box.types:
                self._by_type[kind].pop(box, None)
            self._routes = {}
        while box.envelopes:
            if not (envelope := box.take()).id:
                self.set_aside(box, envelope, why)

    def subscriptions(self) -> list[Mailbox]:
        with self._lock:
            return [*self._subscriptions]

    def has_seen_key(self, box: Mailbox, key: str) -> bool:
        with self._lock:
            while self._keys and next(iter(self._keys.values())) < monotonic() - KEY_SECS:
                del self._keys[next(iter(self._keys))]
            return (key, box) in self._keys

    def remember(self, box: Mailbox, key: str, *, has_it: bool) -> None:
        with self._lock:
            self._keys.pop((key, box), None)
            if has_it:
                self._keys[key, box] = monotonic()

    def forget_names(self) -> None:
        self._named = {}

    def readers(self, kind: type[Message], sender: str | None, to: Addressees) -> Iterable[Mailbox]:
        """Returns the named mailboxes, or else all that subscribe to the class or a base of it."""
        if to is not None:
            return [self._addressed(name, kind) for name in names_in(to)]
        if (boxes := self._routes.get(kind)) is None:
            with self._lock:
                found = (box for base in kind.__mro__ for box in self._by_type.get(base, ()))
                boxes = self._routes[kind] = tuple(dict.fromkeys(found))
        if sender is None:
            return boxes
        own = self._named.get(sender)
        return [box for box in boxes if box is not own]

    def post(self, message: Message, sender: str | None = None) -> None:
        """Sends one of the site's own events, from any thread, and waits for nobody."""
        envelope = Envelope(message, sender, None)
        for box in self.readers(type(message), sender, None):
            self.deliver(box, envelope)
        if self.relay:
            self.relay.post(envelope)

    def deliver(self, box: Mailbox, envelope: Envelope) -> None:
        if not box.offer(envelope) and not (envelope.id and box.is_closed):
            self.set_aside(box, envelope, box.refuse())

    def set_aside(self, box: Mailbox, envelope: Envelope, why: str) -> None:
        box.count_set_aside()
        self.undelivered.append(Undelivered(envelope.message, box.name, envelope.sender, why))
        envelope.settle()
        if envelope.request:
            envelope.request.decline(box.name, why)

    def _addressed(self, name: str, kind: type[Message]) -> Mailbox:
        if not (box := self._named.get(name)):
            raise unknown_agent(name, [*self._named])
        if not issubclass(kind, box.types):
            raise not_subscribed_error(name, [each.__name__ for each in box.types], kind)
        return box


def names_in(to: str | Iterable[str]) -> list[str]:
    names = [to] if isinstance(to, str) or not isinstance(to, Iterable) else to
    return [*dict.fromkeys(map(str, names))]


def unknown_agent(name: str, known: Iterable[str]) -> InputError:
    return InputError(
        "No supervised agent is called {name!r:.60}. {hint}", name=name, hint=suggest(name, known)
    )


def not_subscribed_error(name: str, takes: Iterable[str], kind: type[Message]) -> InputError:
    return InputError(
        "{name} subscribes to {kinds}, and not to {kind}. "
        "Add that to its `subscribes`, or send it elsewhere.",
        name=name,
        kinds=listed(takes) or term("subscription", "nothing"),
        kind=kind.__name__,
    )


def message_types(given: object, what: str) -> tuple[type[Message], ...]:
    """Returns one message class, or several, as a tuple."""
    kinds = tuple(given) if isinstance(given, tuple | list | set | frozenset) else (given,)
    for kind in kinds:
        if not (isinstance(kind, type) and issubclass(kind, Message)):
            raise InputError(
                "{what} takes subclasses of Message, not {kind!r:.60}.", what=what, kind=kind
            )
    return kinds
