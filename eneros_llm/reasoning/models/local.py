"""A Hugging Face model in this process, as a LangChain chat model that calls tools."""

import json
import secrets
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Literal

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolMessage
from langchain_core.messages.ai import UsageMetadata
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool

from eneros_llm.concurrency import on_worker

_COMPACT = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


class LocalChatModel(BaseChatModel):
    """A chat model whose decoding is held to the tools' schemas, so each call is well formed."""

    model: str
    precision: Literal["int8", "float32"] = "int8"
    """The precision on a CPU. A GPU takes the weights as they are stored."""
    max_tokens: int = 256

    @property
    def _llm_type(self) -> str:
        return "eneros-local"

    def load(self) -> Any:
        from eneros_llm.reasoning.models.constrained_decoding import load_decoder

        return load_decoder(self.model, self.precision)

    def bind_tools(
        self, tools: Sequence[Any], *, tool_choice: str | None = None, **kwargs: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        functions = [convert_to_openai_tool(each)["function"] for each in tools]
        named = [function for function in functions if function["name"] == tool_choice]
        return self.bind(tools=named or functions, must_call=tool_choice not in (None, "auto"))

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        *,
        tools: Sequence[dict[str, Any]] = (),
        must_call: bool = False,
        pattern: str = "",
        stored: str = "",
        stopped: Callable[[], bool] = lambda: False,
        **kwargs: Any,
    ) -> ChatResult:
        engine = self.load()
        chat = [
            {**turn, "content": engine.escape_markers(turn["content"])}
            for turn in _chat_turns(messages, tools)
        ]
        grammar = f"start: /{pattern}/" if pattern else _grammar(tools, must_call)
        text, read, written, probability = engine.complete(
            chat, grammar, self.max_tokens, stopped, stored, searches=bool(pattern)
        )
        message = _parse_reply(text, bool(tools))
        message.response_metadata = {"probability": probability}
        message.usage_metadata = UsageMetadata(
            input_tokens=read, output_tokens=written, total_tokens=read + written
        )
        return ChatResult(generations=[ChatGeneration(message=message)])

    async def _agenerate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> ChatResult:
        # A thread cannot be cancelled, so it is told to stop.
        over = threading.Event()
        try:
            return await on_worker(partial(self._generate, messages, stopped=over.is_set, **kwargs))
        finally:
            over.set()


def _chat_turns(
    messages: Sequence[BaseMessage], tools: Sequence[dict[str, Any]]
) -> list[dict[str, str]]:
    """Rewrites the messages as plain turns, which any chat template can render."""
    system = [str(message.text) for message in messages if isinstance(message, SystemMessage)]
    if described := [f"{t['name']}: {t['description']}" for t in tools if t.get("description")]:
        system += ['Call a tool by writing {"name": ..., "arguments": {...}}.', *described]
    chat = [{"role": "system", "content": "\n".join(system)}] if system else []
    for message in messages:
        if isinstance(message, AIMessage):
            calls = [
                {"name": call["name"], "arguments": call["args"]} for call in message.tool_calls
            ]
            written = "\n".join(json.dumps(call, ensure_ascii=False) for call in calls)
            chat.append({"role": "assistant", "content": written or message.text})
        elif isinstance(message, ToolMessage):
            chat.append({"role": "user", "content": f"Tool result: {message.text}"})
        elif not isinstance(message, SystemMessage):
            chat.append({"role": "user", "content": message.text})
    return chat


def _grammar(tools: Sequence[dict[str, Any]], must_call: bool) -> str:
    if not tools:
        return "start: /(.|\\n)+/"
    calls = " | ".join(f"call{n}" for n in range(len(tools)))
    rules = [f"start: {calls}" + ("" if must_call else " | TEXT"), "TEXT: /[^{\\s](.|\\n)*/"]
    for n, function in enumerate(tools):
        schema = {**function.get("parameters", {}), "x-guidance": _COMPACT}
        if "properties" in schema:
            schema["additionalProperties"] = False
        opening = json.dumps(f'{{"name": {json.dumps(function["name"])}, "arguments": ')
        rules += [
            f'call{n}: {opening} arguments{n} "}}"',
            f"arguments{n}: %json {json.dumps(schema)}",
        ]
    return "\n".join(rules)


def _parse_reply(text: str, may_call: bool) -> AIMessage:
    if not (may_call and text.startswith("{")):
        return AIMessage(text.strip())
    try:
        call = json.loads(text)
    except ValueError:
        cut_short = {"name": None, "args": text, "id": _new_id(), "error": "the call was too long"}
        return AIMessage("", invalid_tool_calls=[cut_short])
    return tool_call_message([{"name": call["name"], "args": call["arguments"]}])


def tool_call_message(calls: Iterable[Mapping[str, Any]]) -> AIMessage:
    """Returns a model's message that makes these calls, each under a new id."""
    return AIMessage("", tool_calls=[{**call, "id": _new_id()} for call in calls])


def _new_id() -> str:
    return f"call_{secrets.token_hex(6)}"
