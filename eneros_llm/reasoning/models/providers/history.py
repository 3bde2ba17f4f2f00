"""Rewrites a conversation so that a provider accepts it, whoever wrote its earlier replies."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolMessage

from eneros_llm.reasoning.models.completions import ORIGIN, for_another_prompt

_SENT_FIELDS = {"type", "content", "tool_calls", "tool_call_id", "status"}
_FIELDS_WITH_CALLS = ("content", "tool_calls", "invalid_tool_calls", "tool_call_chunks")


def with_every_result(messages: Sequence[BaseMessage]) -> Iterator[BaseMessage]:
    """Yields the messages, with a result for each call that has none, such as an example's."""
    open_calls: dict[str, str] = {}
    for message in [*messages, None]:
        if isinstance(message, ToolMessage):
            open_calls.pop(message.tool_call_id, None)
        else:
            for call_id, name in open_calls.items():
                yield ToolMessage("This call was not run.", tool_call_id=call_id, name=name)
            calls = message.tool_calls if isinstance(message, AIMessage) else []
            open_calls = {call["id"]: call["name"] for call in calls if call["id"]}
        if message is not None:
            yield message


def with_instruction(messages: Sequence[BaseMessage], instruction: str) -> list[BaseMessage]:
    """Returns the messages with one more sentence in their system prompt."""
    if not (messages and isinstance(first := messages[0], SystemMessage)):
        return [SystemMessage(instruction), *messages]
    own = first.content
    content = f"{own}\n\n{instruction}" if isinstance(own, str) else [*own, _text(instruction)]
    return [first.model_copy(update={"content": content}), *messages[1:]]


def with_valid_thinking(
    messages: Sequence[BaseMessage], bound_to: object, *, is_bound_to_prefix: bool
) -> tuple[list[BaseMessage], str]:
    """Takes the thinking out of each reply whose origin is not this request's.

    Args:
        messages: The conversation.
        bound_to: Plain data that names the model, and all else that its thinking depends on.
        is_bound_to_prefix: Whether thinking also depends on every message before it.

    Returns:
        The messages to send, and the origin of the reply that they will get.
    """
    origin, sent = _digest(bound_to), []
    for message in messages:
        is_intact = message.response_metadata.get(ORIGIN) == origin
        if isinstance(message, AIMessage) and ORIGIN in message.response_metadata and not is_intact:
            message = for_another_prompt(message, is_same_model=False)
        sent.append(message)
        if is_bound_to_prefix:
            origin = _digest([origin, message.model_dump(include=_SENT_FIELDS)])
    return sent, origin


def rename_calls(message: BaseMessage, names: Mapping[str, str]) -> BaseMessage:
    """Returns a message in which each call of one of these tools has the name that it maps to."""

    def renamed(part: Any) -> Any:
        is_named = isinstance(part, dict) and part.get("name") in names
        return part | {"name": names[part["name"]]} if is_named else part

    if not names:
        return message
    if isinstance(message, ToolMessage):
        return message.model_copy(update={"name": names.get(message.name or "", message.name)})
    lists = {field: getattr(message, field, None) for field in _FIELDS_WITH_CALLS}
    return message.model_copy(
        update={key: [*map(renamed, own)] for key, own in lists.items() if isinstance(own, list)}
    )


def _digest(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True, default=str).encode()).hexdigest()[:16]


def _text(words: str) -> dict[str, str]:
    return {"type": "text", "text": words}
