"""A question that is out on the bus, and the answers to it."""

import asyncio
from collections.abc import Iterable
from typing import Any, TypeVar

from eneros_llm.domain import InputError, Message
from eneros_llm.messaging.exchange import require_sendable
from eneros_llm.messaging.mailbox import wake
from eneros_llm.pacing import on_loop

Reply = TypeVar("Reply", bound=Message)


class Replies(dict[str, Reply]):
    """By agent."""

    missing: dict[str, str]
    """Those who were asked and gave no reply, each with the cause."""


class Request:
    """Responders call it from their own loop, and it settles on the asker's."""

    def __init__(self, reply_type: type[Message], asked: Iterable[str], *, first: bool) -> None:
        self._reply_type, self._first = reply_type, first
        self._loop = asyncio.get_running_loop()
        self.awaited, self.settled = set(asked), self._loop.create_future()
        self.replies = Replies[Any]()
        self.replies.missing = {}

    def answer(self, name: str, reply: Message) -> None:
        require_sendable(reply)
        if not isinstance(reply, self._reply_type):
            raise InputError(
                f"The request asks for a {self._reply_type.__name__}, and {name} replied with a "
                f"{type(reply).__name__}."
            )
        on_loop(self._loop, self._hear, name, self.replies, reply)

    def pass_over(self, name: str, why: str) -> None:
        """It will not reply, if it has not yet."""
        if name in self.awaited:
            on_loop(self._loop, self._hear, name, self.replies.missing, why)

    def _hear(self, name: str, record: dict[str, Any], said: object) -> None:
        if name in self.awaited and not self.settled.done():
            self.awaited.remove(name)
            record[name] = said
            if not self.awaited or (self._first and self.replies):
                wake(self.settled)
