"""A Hugging Face model in this process, as a LangChain chat model that calls tools."""

import asyncio
import json
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from typing import Any, Literal

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.language_models.base import LangSmithParams
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.ai import UsageMetadata
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field

from eneros_llm.concurrency import call_on_loop, on_worker
from eneros_llm.memory.hub import require_torch
from eneros_llm.reasoning.models.loading import watched_load
from eneros_llm.reasoning.models.local_calls import Offer, tool_call_message

__all__ = ["LocalChatModel", "tool_call_message"]

_TOKENS_IN_A_READING = 256


PROVIDER = "eneros-local"


class LocalChatModel(BaseChatModel):
    """A chat model whose decoding is held to the tools' schemas, so each call is well formed."""

    model: str
    precision: Literal["int8", "float32"] = "int8"
    """The precision on a CPU. A GPU takes the weights as they are stored."""
    max_tokens: int = Field(default=1024, ge=1)
    temperature: float = Field(default=0, ge=0)
    """At 0 it takes the likeliest token each time, as it always does for a guided reading."""
    top_p: float = Field(default=1, gt=0, le=1)
    seed: int | None = None

    @property
    def _llm_type(self) -> str:
        return PROVIDER

    def _get_ls_params(self, stop: list[str] | None = None, **kwargs: Any) -> LangSmithParams:
        return {**super()._get_ls_params(stop, **kwargs), "ls_provider": PROVIDER}

    def load(self) -> Any:
        with watched_load(is_local=True):
            require_torch()
            from eneros_llm.reasoning.models.constrained_decoding import load_decoder

            return load_decoder(self.model, self.precision)

    def bind_tools(
        self, tools: Sequence[Any], *, tool_choice: str | None = None, **kwargs: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        functions = [convert_to_openai_tool(each)["function"] for each in tools]
        named = [function for function in functions if function["name"] == tool_choice]
        offered = [] if tool_choice == "none" else named or functions
        return self.bind(tools=offered, must_call=bool(tool_choice) and tool_choice != "auto")

    def _reply(
        self,
        messages: list[BaseMessage],
        *,
        tools: Sequence[dict[str, Any]] = (),
        must_call: bool = False,
        pattern: str = "",
        stored: str = "",
        stopped: Callable[[], bool] = lambda: False,
        tell: Callable[[str], object] | None = None,
        **_: Any,
    ) -> AIMessage:
        """Writes one reply, and passes each new piece of its words to `tell`."""
        from eneros_llm.reasoning.models.sampling import Sampler

        engine, offer, told = self.load(), Offer(tools, must_call), ""

        def tell_news(text: str, *, is_whole: bool = False) -> None:
            nonlocal told
            words = offer.words_in(text, is_whole=is_whole)
            if tell and len(words) > len(told):
                tell(words[len(told) :])
                told = words

        chat = offer.turns(messages, engine.escape_markers)
        if pattern:
            grammar = f"start: /{pattern}/"
            done = engine.complete(chat, grammar, _TOKENS_IN_A_READING, stopped, stored, True)
        else:
            sampler = Sampler(self.temperature, self.top_p, self.seed)
            done = engine.complete(
                chat,
                offer.grammar(engine.terminal),
                self.max_tokens,
                stopped,
                sample=sampler if self.temperature else None,
                on_text=tell and tell_news,
            )
        tell_news(done.text, is_whole=True)
        message, read, written = offer.read(done.text), done.tokens_read, done.tokens_written
        ending = "length" if done.is_cut_off else "tool_calls" if message.tool_calls else "stop"
        message.response_metadata = {
            "model_name": self.model,
            "finish_reason": ending,
            "probability": done.probability,
        }
        message.usage_metadata = UsageMetadata(
            input_tokens=read, output_tokens=written, total_tokens=read + written
        )
        return message

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=self._reply(messages, **kwargs))])

    async def _agenerate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> ChatResult:
        message = await self._areply(messages, **kwargs)
        return ChatResult(generations=[ChatGeneration(message=message)])

    async def _areply(self, messages: list[BaseMessage], **kwargs: Any) -> AIMessage:
        # A thread cannot be cancelled, so it is told to stop.
        over = threading.Event()
        try:
            return await on_worker(partial(self._reply, messages, stopped=over.is_set, **kwargs))
        finally:
            over.set()

    def _stream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> Iterator[ChatGenerationChunk]:
        pieces, over = SimpleQueue[str](), threading.Event()
        write = partial(self._reply, messages, stopped=over.is_set, tell=pieces.put, **kwargs)
        with ThreadPoolExecutor(1) as thread:
            writing = thread.submit(copy_context().run, write)
            writing.add_done_callback(lambda _: pieces.put(""))
            try:
                while piece := pieces.get():
                    yield ChatGenerationChunk(message=AIMessageChunk(content=piece))
            finally:
                over.set()
        yield _last_chunk(writing.result())

    async def _astream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> AsyncIterator[ChatGenerationChunk]:
        pieces = asyncio.Queue[str]()
        tell = partial(call_on_loop, asyncio.get_running_loop(), pieces.put_nowait)
        writing = asyncio.create_task(self._areply(messages, tell=tell, **kwargs))
        writing.add_done_callback(lambda _: pieces.put_nowait(""))
        try:
            while piece := await pieces.get():
                yield ChatGenerationChunk(message=AIMessageChunk(content=piece))
        finally:
            writing.cancel()
        yield _last_chunk(writing.result())


def _last_chunk(reply: AIMessage) -> ChatGenerationChunk:
    """Returns all of a reply but its words. A call that broke off is left out, not patched up."""
    calls = [
        tool_call_chunk(name=call["name"], args=json.dumps(call["args"]), id=call["id"], index=n)
        for n, call in enumerate(reply.tool_calls)
    ]
    rest = AIMessageChunk(
        content="",
        tool_call_chunks=calls,
        response_metadata=reply.response_metadata,
        usage_metadata=reply.usage_metadata,
        chunk_position="last",
    )
    return ChatGenerationChunk(message=rest)
