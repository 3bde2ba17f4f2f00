"""A question that is out on the bus, and the answers to it."""

import asyncio
from typing import Any, TypeVar

from eneros_llm.concurrency import on_loop
from eneros_llm.domain import EnerosError, InputError, Message, NoResponderError, ReplyTimeoutError
from eneros_llm.i18n import listed
from eneros_llm.messaging.exchange import require_sendable

Reply = TypeVar("Reply", bound=Message)

MAX_TIMEOUT_SECS = 3600


class Replies(dict[str, Reply]):
    """By agent."""

    missing: dict[str, str]
    """Those who were asked and gave no reply, each with the cause."""


def wrong_reply(wanted: str, name: str, reply: Message) -> InputError:
    given = type(reply).__name__
    return InputError(f"The request asks for a {wanted}, and {name} replied with a {given}.")


class Request:
    """Responders call it from their own loop, and it settles on the asker's."""

    def __init__(self, reply_type: type[Message], timeout: float, first: bool) -> None:
        if not (isinstance(reply_type, type) and type.__subclasscheck__(Message, reply_type)):
            raise InputError(f"A reply's class is a subclass of Message, not {reply_type!r:.60}.")
        if not (isinstance(timeout, (int, float)) and 0 < timeout <= MAX_TIMEOUT_SECS):
            raise InputError(
                f"A timeout is above 0 and at most {MAX_TIMEOUT_SECS} s, not {timeout!r:.40}."
            )
        self.reply_type, self.timeout, self._first = reply_type, timeout, first
        self.loop = asyncio.get_running_loop()
        self.settled: asyncio.Future[None] = asyncio.Future(loop=self.loop)
        self.awaited: set[str] = set()
        self.replies: dict[str, Any] = {}
        self.missing: dict[str, str] = {}

    def answer(self, name: str, reply: Message) -> None:
        require_sendable(reply)
        if not isinstance(reply, self.reply_type):
            raise wrong_reply(self.reply_type.__name__, name, reply)
        on_loop(self.loop, self._hear, name, self.replies, reply)

    def pass_over(self, name: str, why: str) -> None:
        """It will not reply, if it has not yet."""
        on_loop(self.loop, self._hear, name, self.missing, why)

    def result(self, asked: Message) -> Any:
        if self._first:
            for reply in self.replies.values():
                return reply
            raise self._failure(asked)
        replies = Replies(self.replies)
        late = dict.fromkeys(sorted(self.awaited), f"no reply within {self.timeout:g} s")
        replies.missing = self.missing | late
        return replies

    def _failure(self, asked: Message) -> EnerosError:
        name = type(asked).__name__
        if self.awaited:
            return ReplyTimeoutError(
                f"No reply to {name} came from {listed(sorted(self.awaited))} within "
                f"{self.timeout:g} s. Look at its health, or raise the timeout."
            )
        causes = listed(f"{who}: {why}" for who, why in self.missing.items())
        nobody = "No supervised agent takes it; one must list it in `subscribes`"
        return NoResponderError(f"{name} has no responder. {causes or nobody}.")

    def _hear(self, name: str, record: dict[str, Any], said: object) -> None:
        if name in self.awaited and not self.settled.done():
            self.awaited.remove(name)
            record[name] = said
            if not self.awaited or (self._first and self.replies):
                self.settled.set_result(None)
