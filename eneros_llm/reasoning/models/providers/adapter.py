"""What every provider's LangChain class gains: requests that it accepts, and replies marked."""

import json
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, cast

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool

from eneros_llm.reasoning.models.completions import BROKEN_OFF, ORIGIN
from eneros_llm.reasoning.models.providers import history
from eneros_llm.reasoning.models.providers.schemas import Schema, accepted_name, as_one_object

if TYPE_CHECKING:
    _Model = BaseChatModel
else:  # as a pydantic model, it would put BaseChatModel's fields over the provider's own
    _Model = object

_UNFORCED = (None, False, "auto", "none", {"type": "auto"}, {"type": "none"})


class Adapter(_Model):
    """A base class that stands before a provider's own, and changes none of its fields."""

    is_thinking_bound_to_prefix: ClassVar[bool] = False
    """Whether a reply's thinking is valid only after the very same tools and messages."""

    def can_be_forced(self) -> bool:
        """Tells whether the provider honours a forced tool choice. If not, it is asked in words."""
        return True

    def adapt_parameters(self, schema: Schema) -> Schema:
        """Returns a tool's parameters as this provider takes them."""
        return schema

    def bind_tools(
        self, tools: Sequence[Any], *, tool_choice: Any = None, **kwargs: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        aliases: dict[str, str] = {}
        offered = [self._adapted(tool, aliases) for tool in tools]
        if aliases:
            kwargs["tool_aliases"] = aliases
        if tool_choice not in _UNFORCED:
            named = _chosen_name(tool_choice)
            kwargs["tool_demand"] = f"Answer by calling {aliases.get(named, named) or 'a tool'}."
            tool_choice = aliases.get(named, tool_choice) if self.can_be_forced() else None
        return super().bind_tools(offered, tool_choice=tool_choice, **kwargs)

    def _adapted(self, tool: Any, aliases: dict[str, str]) -> Any:
        if isinstance(tool, dict) and not tool.keys() & {"function", "parameters"}:
            return tool  # it is in the provider's own form, as its built-in tools are
        if not (function := convert_to_openai_tool(tool).get("function")):
            return tool
        name, given = accepted_name(function["name"]), function.get("parameters") or {}
        parameters = self.adapt_parameters(as_one_object(given))
        if name != function["name"]:
            aliases[function["name"]] = name
        elif parameters == given:
            return tool  # a LangChain tool may have `extras` for its provider
        adapted = {"description": "", **function, "name": name, "parameters": parameters}
        return {"type": "function", "function": adapted}

    def _exchange(self, messages: list[BaseMessage], options: dict[str, Any]) -> "_Exchange":
        """Prepares one request. It takes this class's own arguments out of `options`."""
        aliases, demand = options.pop("tool_aliases", {}), options.pop("tool_demand", None)
        if demand and not self.can_be_forced():
            options.pop("tool_choice", None)
            messages = history.with_instruction(messages, demand)
        whole = [history.rename_calls(m, aliases) for m in history.with_every_result(messages)]
        model = getattr(self, "model_name", None) or getattr(self, "model", None)
        is_bound = self.is_thinking_bound_to_prefix
        bound_to = [self._llm_type, model, options.get("tools") if is_bound else None]
        sent, origin = history.with_valid_thinking(whole, bound_to, is_bound_to_prefix=is_bound)
        return _Exchange(sent, origin, {alias: name for name, alias in aliases.items()})

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> ChatResult:
        exchange = self._exchange(messages, kwargs)
        generate = super()._generate  # type: ignore[safe-super]
        return exchange.read(generate(exchange.messages, stop, run_manager, **kwargs))

    async def _agenerate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> ChatResult:
        exchange = self._exchange(messages, kwargs)
        result = await super()._agenerate(exchange.messages, stop, run_manager, **kwargs)
        return exchange.read(result)

    def _stream(
        self, messages: list[BaseMessage], stop: list[str] | None = None, *args: Any, **kwargs: Any
    ) -> Iterator[ChatGenerationChunk]:
        exchange = self._exchange(messages, kwargs)
        for chunk in super()._stream(exchange.messages, stop, *args, **kwargs):
            yield exchange.read_chunk(chunk)
        yield from exchange.closing_chunks()

    async def _astream(
        self, messages: list[BaseMessage], stop: list[str] | None = None, *args: Any, **kwargs: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        exchange = self._exchange(messages, kwargs)
        async for chunk in super()._astream(exchange.messages, stop, *args, **kwargs):
            yield exchange.read_chunk(chunk)
        for chunk in exchange.closing_chunks():
            yield chunk


@dataclass
class _Exchange:
    """One request's messages, and what is needed to read its reply."""

    messages: list[BaseMessage]
    origin: str
    names: dict[str, str]
    """The tools' own names, by their aliases."""
    _has_begun: bool = False
    _arguments: dict[object, str] = field(default_factory=lambda: defaultdict(str))

    def read(self, result: ChatResult) -> ChatResult:
        for generation in result.generations:
            generation.message = history.rename_calls(generation.message, self.names)
            generation.message.response_metadata[ORIGIN] = self.origin
        return result

    def read_chunk(self, chunk: ChatGenerationChunk) -> ChatGenerationChunk:
        chunk.message = cast(AIMessageChunk, history.rename_calls(chunk.message, self.names))
        if not self._has_begun:  # chunks' texts are joined, so only one may hold it
            chunk.message.response_metadata[ORIGIN], self._has_begun = self.origin, True
        for call in getattr(chunk.message, "tool_call_chunks", ()):
            key = call["id"] if call["index"] is None else call["index"]
            self._arguments[key] += call["args"] or ""
        return chunk

    def closing_chunks(self) -> Iterator[ChatGenerationChunk]:
        """Marks a stream whose call ends in the middle. LangChain would close its brackets."""
        try:
            for arguments in filter(str.strip, self._arguments.values()):
                json.loads(arguments, strict=False)
        except ValueError:
            yield ChatGenerationChunk(
                message=AIMessageChunk(content="", response_metadata={BROKEN_OFF: True})
            )


def _chosen_name(choice: Any) -> str:
    """Returns the name of the one tool that a forced choice asks for, if it asks for one."""
    if isinstance(choice, dict):
        return str(choice.get("function", choice).get("name", ""))
    return choice if isinstance(choice, str) and choice not in ("any", "required") else ""
