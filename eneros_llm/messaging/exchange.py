"""Knows a site's mailboxes, and keeps what could not be delivered to them."""

import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from time import monotonic
from typing import NamedTuple

from pydantic_core import PydanticSerializationError

from eneros_llm.domain import InputError, Message, suggest
from eneros_llm.i18n import listed
from eneros_llm.messaging.mailbox import Envelope, Mailbox
from eneros_llm.messaging.relay import Addressees, Relay

MAX_MESSAGE_BYTES = 1 << 20
KEPT_UNDELIVERED = 10_000
KEY_SECS = 120
"""How long a key keeps a message from being sent again."""


class Undelivered(NamedTuple):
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
            self.relay.overhear()

    def detach(self, box: Mailbox, why: str) -> None:
        """What only it holds is set aside, and so is what is addressed to it afterwards."""
        box.close()
        if self.relay:
            self.relay.release(box)
        with self._lock:
            self._subscriptions.pop(box, None)
            for kind in box.types:
                self._by_type[kind].pop(box, None)
            self._routes = {}
        while box.letters:
            if not (letter := box.take()).id:
                self.set_aside(box, letter, why)

    def subscriptions(self) -> list[Mailbox]:
        with self._lock:
            return [*self._subscriptions]

    def has_had(self, box: Mailbox, key: str) -> bool:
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
        """Those that are named, or else all who subscribe to the class or to a base of it."""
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
        """The site's own notices, from any thread. It waits for nobody."""
        letter = Envelope(message, sender, None)
        for box in self.readers(type(message), sender, None):
            self.hand(box, letter)
        if self.relay:
            self.relay.post(letter)

    def hand(self, box: Mailbox, letter: Envelope) -> None:
        if not box.offer(letter) and not (letter.id and box.is_closed):
            self.set_aside(box, letter, box.refuse())

    def set_aside(self, box: Mailbox, letter: Envelope, why: str) -> None:
        box.count_set_aside()
        self.undelivered.append(Undelivered(letter.message, box.name, letter.sender, why))
        letter.settle()
        if letter.request:
            letter.request.pass_over(box.name, why)

    def _addressed(self, name: str, kind: type[Message]) -> Mailbox:
        if not (box := self._named.get(name)):
            raise unknown_agent(name, [*self._named])
        if not issubclass(kind, box.types):
            raise not_subscribed(name, [each.__name__ for each in box.types], kind)
        return box


def names_in(to: str | Iterable[str]) -> list[str]:
    names = [to] if isinstance(to, str) or not isinstance(to, Iterable) else to
    return [*dict.fromkeys(map(str, names))]


def unknown_agent(name: str, known: Iterable[str]) -> InputError:
    return InputError(f"No supervised agent is called {name!r:.60}. {suggest(name, known)}")


def not_subscribed(name: str, takes: Iterable[str], kind: type[Message]) -> InputError:
    return InputError(
        f"{name} subscribes to {listed(takes) or 'nothing'}, and not to {kind.__name__}. "
        "Add that to its `subscribes`, or send it elsewhere."
    )


_to_json: dict[type, Callable[[Message], bytes]] = {}
"""By class. Looking things up on a pydantic class costs more than a small message's JSON."""


def require_sendable(message: Message) -> None:
    if not (to_json := _to_json.get(type(message))):
        if not isinstance(message, Message):
            raise InputError(
                f"The bus carries instances of Message's subclasses, not {message!r:.60}. "
                "Define one, as in `class Spare(Message): mw: float`, and send `Spare(mw=2)`."
            )
        to_json = _to_json[type(message)] = message.__pydantic_serializer__.to_json
    try:
        size = len(to_json(message))
    except PydanticSerializationError as error:
        name = type(message).__name__
        raise InputError(f"This {name} is not plain data: {error!s:.200}.") from None
    if size > MAX_MESSAGE_BYTES:
        raise InputError(
            f"This {type(message).__name__} is {size:,} bytes as JSON, and a message is at most "
            f"{MAX_MESSAGE_BYTES:,}. Split it, or send where the data can be found."
        )


def message_types(given: object, what: str) -> tuple[type[Message], ...]:
    """One class, or several."""
    kinds = tuple(given) if isinstance(given, tuple | list | set | frozenset) else (given,)
    for kind in kinds:
        if not (isinstance(kind, type) and issubclass(kind, Message)):
            raise InputError(f"{what} takes subclasses of Message, not {kind!r:.60}.")
    return kinds
