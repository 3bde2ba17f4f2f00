"""The routes that answer with server-sent events: chat, and the audit as it grows."""

import asyncio
import logging
from collections.abc import AsyncIterator
from functools import partial
from time import monotonic
from typing import Annotated, Any

from anyio import to_thread
from fastapi import APIRouter, Header, Query
from fastapi.sse import EventSourceResponse, format_sse_event
from pydantic import BaseModel, Field, StrictBool
from pydantic_core import to_json
from starlette.responses import StreamingResponse

from eneros_llm.concurrency import call_on_loop
from eneros_llm.domain import Bilingual, Message, Operated, Sentence, Token, with_powers
from eneros_llm.i18n import listed
from eneros_llm.reasoning import check_length
from eneros_llm.server.access import Key, RequestBody, Session, StreamCaller
from eneros_llm.server.errors import EXPECTED_ERRORS, status_and_body
from eneros_llm.server.limits import MAX_UNREAD_BYTES
from eneros_llm.server.routes.queries import LATEST_SEQ, PAGE, AlarmEntry, Entry
from eneros_llm.server.tenants import POLL_SECS

log = logging.getLogger(__name__)
router = APIRouter()

_PING, _PING_SECS = format_sse_event(comment="ping"), 15
_FIRST_EVENT_SECS = 1
"""How long a refusal can still be an HTTP status. A later one is an `error` event."""
_EVENT = {
    "type": "object",
    "properties": {name: {"type": "string"} for name in ("event", "data", "id")},
}
_EACH_EVENT: dict[int | str, dict[str, Any]] = {
    200: {"content": {EventSourceResponse.media_type: {"schema": _EVENT}}}
}


class ChatRequest(RequestBody):
    request: str = Field(examples=["Which line is most loaded?"])
    thread: str | None = Field(None, max_length=200, description="Goes on with a conversation")
    allow_outage: StrictBool = False


class _Operation(Operated, Bilingual):
    text: Sentence
    """The changes in words."""


class _Events(StreamingResponse):
    media_type = EventSourceResponse.media_type

    def __init__(self, events: AsyncIterator[bytes], status_code: int = 200) -> None:
        super().__init__(events, status_code, {"X-Accel-Buffering": "no"})


class _ChatQueue:
    """The events of a turn that its client has not read. Adding one never waits."""

    def __init__(self) -> None:
        self._events: asyncio.Queue[bytes] = asyncio.Queue()
        self._unread_bytes = 0
        self._has_fallen_behind = False

    def add(self, message: Message) -> None:
        # Tokens stop for good, since words with a gap in them could say something else.
        self._has_fallen_behind |= self._unread_bytes >= MAX_UNREAD_BYTES
        if not (self._has_fallen_behind and isinstance(message, Token)):
            self._events.put_nowait(event := _message_event(message))
            self._unread_bytes += len(event)

    def end(self) -> None:
        self._events.put_nowait(b"")

    async def next(self, seconds: float) -> bytes:
        """Returns the next event, a ping if none comes in time, or no bytes at the end."""
        try:
            event = await asyncio.wait_for(self._events.get(), seconds)
        except TimeoutError:
            return _PING
        self._unread_bytes -= len(event)
        return event


@router.post("/chat", response_class=_Events, responses=_EACH_EVENT)
async def chat(said: ChatRequest, caller: StreamCaller, key: Key) -> _Events:
    """Ask or command in words. An event for each thing that happens, then `run` or `error`.

    A `token` has a model's words, which nothing has checked. Only `run` has the answer.
    """
    check_length(said.request)
    unread = _ChatQueue()
    progress = partial(call_on_loop, asyncio.get_running_loop(), unread.add)
    ask = partial(
        caller.site.ask,
        said.request,
        thread=None if said.thread is None else f"{caller.grant.id}:{said.thread}",
        allow_outage=said.allow_outage,
        progress=progress,
        tokens=True,
    )
    turn = caller.tenant.work.command("chat", key, ask, progress)
    turn.add_done_callback(lambda _: unread.end())
    first = await unread.next(_FIRST_EVENT_SECS)
    if turn.done() and (error := turn.exception()):
        raise error
    return _Events(_chat_events(first, unread, turn))


def _message_event(message: Message) -> bytes:
    if isinstance(message, Operated):
        text = listed(with_powers(message.changes, message.scaled_changes))
        return _event("operated", _Operation(**dict(message), text=text))
    return _event(type(message).__name__.lower(), message)


async def _chat_events(
    event: bytes, unread: _ChatQueue, turn: asyncio.Future[bytes]
) -> AsyncIterator[bytes]:
    try:
        while event:
            yield event
            event = await unread.next(_PING_SECS)
        yield format_sse_event(event="run", data_str=turn.result().decode())
    except Exception as error:
        yield _error_event(error)
    finally:
        turn.cancel()


@router.get("/events", response_class=_Events, responses=_EACH_EVENT)
async def events(
    caller: StreamCaller,
    after: Annotated[int | None, Query(ge=0, le=LATEST_SEQ, description="Default: now")] = None,
    last_event_id: Annotated[int | None, Header(ge=0, le=LATEST_SEQ)] = None,
) -> _Events:
    """`audit` for each new entry, from any process, with its seq as the id. `alarm` for alarms."""
    latest = await to_thread.run_sync(caller.internals.latest_entry)
    wanted = next(seq for seq in (last_event_id, after, latest) if seq is not None)
    # An id beyond the end is from a scratch site that has been started again.
    return _Events(_audit_events(caller, min(wanted, latest)))


async def _audit_events(caller: Session, after: int) -> AsyncIterator[bytes]:
    pinged_at = monotonic()
    # An id with no event, so that a stream which drops before its first can be resumed too.
    yield format_sse_event(comment="ping", id=str(after))
    try:
        while caller.is_still_allowed():
            if monotonic() - pinged_at >= _PING_SECS:
                pinged_at = monotonic()
                yield _PING
            if (until := min(await caller.tenant.latest_entry(), after + PAGE)) > after:
                page = await to_thread.run_sync(_page, caller, after, until)
                after = until
                yield page if caller.is_still_allowed() else b""
            else:
                await asyncio.sleep(POLL_SECS)
    except Exception as error:
        yield _error_event(error)


def _page(caller: Session, after: int, until: int) -> bytes:
    page = []
    for entry in caller.internals.entries(after, until):
        page.append(_event("audit", Entry.of(entry), entry.seq))
        if entry.kind == "alarm":
            page.append(_event("alarm", AlarmEntry.of(entry)))
    return b"".join(page)


def _event(name: str, data: BaseModel, seq: int | None = None) -> bytes:
    id = None if seq is None else str(seq)
    return format_sse_event(event=name, data_str=data.model_dump_json(), id=id)


def _error_event(error: Exception) -> bytes:
    if not isinstance(error, EXPECTED_ERRORS):
        log.error("A stream failed", exc_info=error)
    status, body = status_and_body(error)
    data = to_json({"status": status, **body}).decode()
    return format_sse_event(event="error", data_str=data)
