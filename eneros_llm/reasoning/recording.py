"""Records every call of a LangChain chat model or tool inside a step, whoever's code makes it."""

import json
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook
from langgraph.errors import GraphBubbleUp

from eneros_llm.domain import AgentUsage, Message, Token, Usage, cause_of
from eneros_llm.reasoning.journal import MAX_TEXT_CHARACTERS, StepJournal
from eneros_llm.reasoning.models.completions import without_thinking
from eneros_llm.reasoning.models.reasoner import CHOICE, Reasoner

T = TypeVar("T")

MAX_TRANSCRIPT_MESSAGES = 1000
_MESSAGE_CHARACTERS = 8000
_CHOICE_CHARACTERS = 500
_ROLES = {"human": "user", "ai": "assistant"}
_THINK = "<think>"


@dataclass
class ModelUse:
    """What one step has asked of models, with the step's journal."""

    agent: str
    tell: Callable[[Message], None] = lambda _: None
    usage: AgentUsage = field(default_factory=AgentUsage)
    transcript: list[dict[str, Any]] = field(default_factory=list)
    journal: StepJournal = field(default_factory=StepJournal)
    has_reasoned: bool = False
    """Whether a model was asked for more than a choice among what code had laid out."""
    _asked: dict[UUID, int] = field(default_factory=dict)
    """The estimated tokens of each prompt that awaits its reply."""
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def is_used(self) -> bool:
        return bool(self.transcript or self.has_reasoned or self.journal)

    def add(self, other: "ModelUse | None") -> None:
        if other:
            self.usage = self.usage.plus(other.usage)
            self.transcript += other.transcript
            self.journal.extend(other.journal)
            self.has_reasoned |= other.has_reasoned

    def start(self) -> None:
        """Records the calls that are made from the current context."""
        current_use.set(self)

    def added_to(self, told: Mapping[str, Any], step: str) -> dict[str, Any]:
        """Returns a run's journal and its record of models, with this use in them."""
        journal = {"journal": self.journal.added_to(told.get("journal", {}), self.agent, step)}
        if not (self.transcript or self.has_reasoned):
            return journal
        transcript = [*told.get("transcript", ())]
        _extend(transcript, self.transcript)
        usage = Usage(**told.get("usage", {})).with_more(self.agent, self.usage)
        steps = {*told.get("reasoned", ()), *[step] * self.has_reasoned}
        used = {"usage": usage.model_dump(), "transcript": transcript, "reasoned": sorted(steps)}
        return journal | used

    def note_prompt(self, call: UUID, messages: list[BaseMessage], *, is_a_choice: bool) -> None:
        # A choice's prompt is mostly the same examples each time, and ends with the request.
        read = messages[-1:] if is_a_choice else [each for each in messages if each.type != "ai"]
        entries = [self._entry(each) for each in read]
        for entry in entries if is_a_choice else ():
            entry.update(role="user", content=messages[-1].text[-_CHOICE_CHARACTERS:])
        with self._lock:
            self.has_reasoned |= not is_a_choice
            self._asked[call] = count_tokens_approximately(messages)
            _extend(self.transcript, entries)

    def note_reply(self, call: UUID, reply: AIMessage) -> AgentUsage:
        with self._lock:
            estimate, given = self._asked.pop(call, 0), reply.usage_metadata
            read = given["input_tokens"] if given else estimate
            written = given["output_tokens"] if given else count_tokens_approximately([reply])
            used = AgentUsage(calls=1, input_tokens=read, output_tokens=written)
            self.usage = self.usage.plus(used)
            _extend(self.transcript, [self._entry(reply)])
        return used

    def note_words(self, call: UUID, words: str) -> None:
        """Puts what a model has written of one reply so far in the journal."""
        if words := words.strip():
            self.journal.note("wrote", call, text=words, is_checked=False)
        else:
            self.journal.forget(call)

    def _entry(self, message: BaseMessage) -> dict[str, Any]:
        text = without_thinking(message.text) if message.type == "ai" else str(message.text)
        role = "assistant" if isinstance(message, AIMessage) else _ROLES.get(message.type)
        entry: dict[str, Any] = {"agent": self.agent, "role": role or message.type}
        entry["content"] = text[:_MESSAGE_CHARACTERS].encode(errors="replace").decode()
        if calls := getattr(message, "tool_calls", None):
            entry["tool_calls"] = [{"name": each["name"], "args": each["args"]} for each in calls]
        if call := getattr(message, "tool_call_id", None):
            entry["tool_call_id"] = call
        return entry


def _extend(transcript: list[dict[str, Any]], entries: list[dict[str, Any]]) -> None:
    """Adds each reply, and each message of a prompt that no earlier prompt had."""
    for entry in entries:
        is_new = entry["role"] == "assistant" or entry not in transcript
        if is_new and len(transcript) < MAX_TRANSCRIPT_MESSAGES:
            transcript.append(entry)


current_use: ContextVar[ModelUse | None] = ContextVar("current_use", default=None)


def current_journal() -> StepJournal:
    """Returns the journal of the step that this code runs in, or one that nobody reads."""
    return use.journal if (use := current_use.get()) else StepJournal()


class _Recorder(BaseCallbackHandler):
    run_inline = ignore_chain = True

    stray_calls = 0
    """Counts the calls on threads that no step is known to have started, as a pool's are."""

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: UUID, **more: Any
    ) -> None:
        if use := current_use.get():
            use.note_prompt(run_id, messages[0], is_a_choice=CHOICE in (more.get("tags") or ()))
        else:
            self.on_llm_start()

    def on_llm_start(self, *_: Any, **__: Any) -> None:
        if use := current_use.get():
            use.has_reasoned = True
        elif threading.current_thread() is not threading.main_thread():
            self.stray_calls += 1

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **more: Any) -> None:
        if use := current_use.get():
            first = response.generations[0][0]
            reply = getattr(first, "message", None) or AIMessage(first.text)
            use.note_reply(run_id, reply)
            if CHOICE not in (more.get("tags") or ()):
                use.note_words(run_id, without_thinking(reply.text))

    def on_tool_start(self, serialized: Any, input_str: str, *, run_id: UUID, **more: Any) -> None:
        # The loop of a `ReasoningAgent` notes its own calls, of which it knows more.
        if (more.get("metadata") or {}).get("checked") is not False:
            name, arguments = (serialized or {}).get("name") or "", more.get("inputs")
            fields = {"input": input_str} if arguments is None else arguments
            current_journal().note("called", run_id, name=name, fields=fields)

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        if run_id in (journal := current_journal()):
            result = getattr(output, "content", output)
            has_failed = getattr(output, "status", None) == "error"
            with suppress(TypeError, ValueError):
                result = json.loads(result)
            journal.note_result(
                "called", run_id, result, status="failed" if has_failed else "success"
            )

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        if run_id not in (journal := current_journal()):
            return
        if isinstance(error, GraphBubbleUp):  # it waits, and is called again when the run goes on
            journal.note("called", run_id, status="paused")
        else:
            journal.note("called", run_id, status="failed", text=cause_of(error))


RECORDER = _Recorder()
register_configure_hook(ContextVar("recorder", default=RECORDER), inheritable=True)


def is_users_code(code: object) -> bool:
    """Tells whether an agent or a function is not the framework's, and so may call any model."""
    return not str(getattr(code, "__module__", "")).startswith("eneros_llm.")


class BudgetCallback(BaseCallbackHandler):
    """Holds the model calls of a user's graph to the run's budget and the site's quota."""

    raise_error = ignore_chain = ignore_agent = True

    def __init__(self, reasoner: Reasoner) -> None:
        self._reasoner = reasoner

    def on_chat_model_start(self, *_: Any, **__: Any) -> None:
        self._reasoner.admit_call()

    def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        if reply := getattr(response.generations[0][0], "message", None):
            self._reasoner.count_tokens(reply, [])


class TokenStreamer(BaseCallbackHandler):
    """Has models stream, and tells the run's `progress` their words without their thinking."""

    run_inline = True
    ignore_chain = ignore_agent = True

    def __init__(self) -> None:
        self._written: dict[UUID, str] = {}
        self._told: dict[UUID, int] = {}
        self._agents: set[str] = set()

    def on_llm_new_token(self, token: Any, *, run_id: UUID, chunk: Any = None, **more: Any) -> None:
        if not (use := current_use.get()) or CHOICE in (more.get("tags") or ()):
            return
        text = chunk.text if chunk else token
        self._written[run_id] = written = self._written.get(run_id, "") + text
        words, told = without_thinking(written).lstrip(), self._told.get(run_id, 0)
        before, bracket, after = words.rpartition("<")
        if bracket and _THINK.startswith(bracket + after):  # the tag may be coming in pieces
            words = before
        if len(words) > told:
            gap = "\n\n" if not told and use.agent in self._agents else ""  # between two replies
            self._told[run_id] = len(words)
            self._agents.add(use.agent)
            news = words[told:].encode(errors="replace").decode()
            if told <= MAX_TEXT_CHARACTERS:
                use.note_words(run_id, words)
            use.tell(Token(agent=use.agent, text=gap + news))

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        self._written.pop(run_id, None)
        self._told.pop(run_id, None)

    # LangChain has a model stream if a handler has these two methods.

    def tap_output_iter(self, run_id: UUID, output: Iterator[T]) -> Iterator[T]:
        return output

    def tap_output_aiter(self, run_id: UUID, output: AsyncIterator[T]) -> AsyncIterator[T]:
        return output
