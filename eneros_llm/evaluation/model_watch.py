"""Tells the evaluation of each call of a LangChain model in a worker, whoever's code makes it."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook

from eneros_llm.config import ModelSettings
from eneros_llm.domain import EnerosError, ModelError
from eneros_llm.evaluation.jobs import Called, Calling, Event, Loading
from eneros_llm.evaluation.records import ModelUsage
from eneros_llm.reasoning import ModelUse
from eneros_llm.reasoning.models.failures import explain_failure, is_outage
from eneros_llm.reasoning.models.loading import load_watchers
from eneros_llm.reasoning.models.local import PROVIDER
from eneros_llm.reasoning.models.reasoner import CHOICE

Tell = Callable[[Event], str | None]


class ModelWatch(BaseCallbackHandler):
    """Asks leave for each call and each load, and reports what came of it."""

    raise_error = run_inline = ignore_chain = ignore_agent = True

    def __init__(self, tell: Tell) -> None:
        self._tell, self._lock = tell, threading.Lock()
        self._use, self._calls = ModelUse(""), dict[UUID, tuple[str, str]]()
        self._settings = ModelSettings()

    def install(self) -> None:
        """Watches all the threads of this process from now on."""
        register_configure_hook(ContextVar("model_watch", default=self), inheritable=True)
        load_watchers.append(self._loading)

    def begin_case(self, settings: ModelSettings) -> None:
        self._use, self._settings = ModelUse(""), settings

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: UUID, **more: Any
    ) -> None:
        about, is_a_choice = more.get("metadata") or {}, CHOICE in (more.get("tags") or ())
        agent = str(about.get("agent") or about.get("langgraph_node") or "team")
        model = str(about.get("ls_model_name") or (serialized or {}).get("name") or "model")
        with self._noting(agent) as news:
            self._use.note_prompt(run_id, messages[0], is_a_choice=is_a_choice)
        if why := self._tell(
            Calling(str(run_id), model, about.get("ls_provider") == PROVIDER, news)
        ):
            raise ModelError("The case is stopped: {why}.", why=why)
        self._calls[run_id] = agent, model

    def on_llm_start(self, serialized: Any, prompts: list[str], **more: Any) -> None:
        self.on_chat_model_start(serialized, [[*map(HumanMessage, prompts)]], **more)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        if call := self._calls.pop(run_id, None):
            first = response.generations[0][0]
            with self._noting(call[0]) as news:
                reply = getattr(first, "message", None) or AIMessage(first.text)
                used = self._use.note_reply(run_id, reply)
            self._tell(Called(str(run_id), ModelUsage(**used.model_dump()), news))

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        if call := self._calls.pop(run_id, None):
            outage = None
            if isinstance(error, Exception) and is_outage(error):
                outage = explain_failure(error, call[1], self._settings).args[0]
            is_cancelled = isinstance(error, asyncio.CancelledError)
            self._tell(Called(str(run_id), outage=outage, is_cancelled=is_cancelled))

    @contextmanager
    def _noting(self, agent: str) -> Iterator[list[dict[str, Any]]]:
        """Yields a list that gets what the block adds to the transcript."""
        with self._lock:
            self._use.agent, had, news = agent, len(self._use.transcript), list[dict[str, Any]]()
            yield news
            news += self._use.transcript[had:]

    @contextmanager
    def _loading(self, is_local: bool) -> Iterator[None]:
        self._tell(Loading(is_local))
        failure = None
        try:
            yield
        except EnerosError as error:
            failure = error.args[0]
            raise
        finally:
            self._tell(Loading(is_local, is_over=True, failure=failure))
