"""A question that is out on the bus, and the answers to it."""

import asyncio
from typing import Any, TypeVar

from eneros_llm.concurrency import call_on_loop
from eneros_llm.domain import EnerosError, InputError, Message, NoResponderError, ReplyTimeoutError
from eneros_llm.i18n import Text, joined, listed
from eneros_llm.messaging.wire import require_sendable

Reply = TypeVar("Reply", bound=Message)

MAX_TIMEOUT_SECS = 3600


class Replies(dict[str, Reply]):
    """The replies to `request_all`, by agent."""

    missing: dict[str, str]
    """Those who were asked and gave no reply, each with the cause."""


def wrong_reply(wanted: str, name: str, reply: Message) -> InputError:
    return InputError(
        "The request asks for a {wanted}, and {name} replied with a {given}.",
        wanted=wanted,
        name=name,
        given=type(reply).__name__,
    )


class Request:
    """An open request. Responders call it from their own loop, and it settles on the asker's."""

    def __init__(self, reply_type: type[Message], timeout: float, first: bool) -> None:
        if not (isinstance(reply_type, type) and type.__subclasscheck__(Message, reply_type)):
            raise InputError(
                "A reply's class is a subclass of Message, not {reply_type!r:.60}.",
                reply_type=reply_type,
            )
        if not (isinstance(timeout, (int, float)) and 0 < timeout <= MAX_TIMEOUT_SECS):
            raise InputError(
                "A timeout is above 0 and at most {most} s, not {timeout!r:.40}.",
                most=MAX_TIMEOUT_SECS,
                timeout=timeout,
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
        call_on_loop(self.loop, self._record_answer, name, self.replies, reply)

    def decline(self, name: str, why: str) -> None:
        """Notes that this agent will not reply, unless it has already."""
        call_on_loop(self.loop, self._record_answer, name, self.missing, why)

    def result(self, asked: Message) -> Any:
        if self._first:
            for reply in self.replies.values():
                return reply
            raise self._failure(asked)
        replies = Replies(self.replies)
        replies.missing = self.missing | {
            name: Text("no reply within {secs:g} s", secs=self.timeout)
            for name in sorted(self.awaited)
        }
        return replies

    def _failure(self, asked: Message) -> EnerosError:
        name = type(asked).__name__
        if self.awaited:
            return ReplyTimeoutError(
                "No reply to {name} came from {awaited} within {timeout:g} s. Look at its health, "
                "or raise the timeout.",
                name=name,
                awaited=listed(sorted(self.awaited)),
                timeout=self.timeout,
            )
        causes = listed(joined(each, ": ") for each in self.missing.items())
        causes = causes or Text("No supervised agent takes it; one must list it in `subscribes`")
        return NoResponderError("{name} has no responder. {causes}.", name=name, causes=causes)

    def _record_answer(self, name: str, record: dict[str, Any], said: object) -> None:
        if name in self.awaited and not self.settled.done():
            self.awaited.remove(name)
            record[name] = said
            if not self.awaited or (self._first and self.replies):
                self.settled.set_result(None)
