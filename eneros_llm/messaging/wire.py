"""A message as bytes: a line of JSON that says what it is, and then its own JSON.

A reader makes only a class that it has itself declared, or a subclass of one that it has loaded.
"""

import hashlib
import json
import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from pydantic_core import PydanticSerializationError

from eneros_llm.domain import InputError, Message
from eneros_llm.i18n import Text, render

Kinds = tuple[type[Message], ...]

MAX_MESSAGE_BYTES = 1 << 20
_to_json: dict[type, Callable[[Message], bytes]] = {}
"""Each class's serialiser, cached because looking it up costs more than a small message's JSON."""


def require_sendable(message: Message) -> None:
    if not (to_json := _to_json.get(type(message))):
        if not isinstance(message, Message):
            raise InputError(
                "The bus carries instances of Message's subclasses, not {message!r:.60}. Define "
                "one, as in `class Spare(Message): mw: float`, and send `Spare(mw=2)`.",
                message=message,
            )
        to_json = _to_json[type(message)] = message.__pydantic_serializer__.to_json
    try:
        size = len(to_json(message))
    except PydanticSerializationError as error:
        name = type(message).__name__
        raise InputError(
            "This {name} is not plain data: {error!s:.200}.", name=name, error=error
        ) from None
    if size > MAX_MESSAGE_BYTES:
        raise InputError(
            "This {kind} is {size:,} bytes as JSON, and a message is at most {most:,}. Split it, "
            "or send where the data can be found.",
            kind=type(message).__name__,
            size=size,
            most=MAX_MESSAGE_BYTES,
        )


@lru_cache(1024)
def lineage(kind: type[Message]) -> tuple[str, ...]:
    """Names a class and its bases, without their modules, which may differ by process."""
    return tuple(each.__name__ for each in kind.__mro__ if issubclass(each, Message))


def pack(message: Message, **head: object) -> bytes:
    body = message.__pydantic_serializer__.to_json(message, by_alias=True, round_trip=True)
    head |= {"type": lineage(type(message)), "module": type(message).__module__}
    return json.dumps(head).encode() + b"\n" + body


def read_head(payload: bytes) -> dict[str, Any]:
    try:
        return dict(json.loads(payload.partition(b"\n")[0]))
    except (ValueError, TypeError, RecursionError):
        raise InputError("it is not a message of this bus") from None


def unpack(payload: bytes, head: Mapping[str, Any], kinds: Kinds) -> Message:
    """Reads a message as the nearest class of its lineage that is, or derives from, one of `kinds`.

    Of derived classes with one name, that of the sender's module is taken.
    """
    names, known = head.get("type", ()), {kind.__name__: kind for kind in kinds}
    if not (names and names[0] in known):
        derived = [each for kind in kinds for each in _derived(kind)]
        derived.sort(key=lambda each: each.__module__ == head.get("module"))
        known = {each.__name__: each for each in derived} | known
    if not (name := next((each for each in names if each in known), None)):
        raise InputError("its class, {names!s:.80}, is not known here", names=names[:1])
    try:
        extra: Any = "ignore" if name != names[0] else None
        return known[name].model_validate_json(payload.partition(b"\n")[2], extra=extra)
    except ValueError as error:
        raise InputError(
            "it is not a {name} as this worker knows it: {error!s:.300}", name=name, error=error
        ) from None


def pack_refusal(why: object) -> bytes:
    """Encodes why a request gets no reply: `!`, the English and, after a NUL, the Chinese."""
    return f"!{why}\0{render(why, 'zh')}".encode(errors="replace")


def unpack_refusal(payload: bytes) -> Text | None:
    if not payload.startswith(b"!"):
        return None
    english, _, chinese = payload[1:].decode(errors="replace").partition("\0")
    return Text.pair(english, chinese or english)


@lru_cache(1 << 16)
def token(name: str) -> str:
    """Encodes an agent's name as one part of a subject, in which no character is a wildcard."""
    if re.fullmatch(r"[a-z0-9_-]{1,48}", name):
        return name
    # In capitals, which no plain name has. Lower case alone is safe in a server's file names.
    return "X" + hashlib.sha256(name.encode(errors="replace")).hexdigest()[:48]


def _derived(kind: type[Message]) -> Iterator[type[Message]]:
    for each in kind.__subclasses__():
        yield each
        yield from _derived(each)
