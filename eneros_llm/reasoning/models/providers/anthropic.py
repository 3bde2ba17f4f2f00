"""The client for Anthropic."""

from typing import Any, ClassVar

import anthropic
import langchain_anthropic

from eneros_llm.reasoning.models.providers.adapter import Adapter
from eneros_llm.reasoning.models.providers.connection import Connection


class ChatAnthropic(Adapter, langchain_anthropic.ChatAnthropic):
    """Claude's thinking is bound to all that came before it, and it may refuse a forced call."""

    is_thinking_bound_to_prefix: ClassVar[bool] = True

    def can_be_forced(self) -> bool:
        return False  # recent models refuse it, and older ones do when they think

    def _get_request_payload(self, input_: Any, **kwargs: Any) -> dict[str, Any]:
        payload = super()._get_request_payload(input_, **kwargs)
        has_budget = payload.get("thinking", {}).get("type") == "enabled"
        if has_budget and _turn_began_without_thinking(payload["messages"]):
            del payload["thinking"]  # with a budget, a turn must think from its start or not at all
        return payload


def build(connection: Connection, options: dict[str, Any]) -> ChatAnthropic:
    own = options.pop("default_headers", {})
    options.pop("seed", None)  # Anthropic's API has none
    if connection.base_url:
        arguments = connection.sdk_arguments(anthropic, {"X-Api-Key": connection.sent_key} | own)
    else:
        arguments = connection.sdk_arguments(anthropic, None) | {"default_headers": own}
    return ChatAnthropic(**arguments | {"require_finish_signal": True} | options)


def _turn_began_without_thinking(messages: list[dict[str, Any]]) -> bool:
    """Tells whether the messages end in a tool loop whose first reply has no thinking."""
    first = None
    for message in messages:
        kinds = {block.get("type") for block in message["content"] if isinstance(block, dict)}
        if message["role"] == "assistant":
            first = kinds if first is None else first
        elif "tool_result" not in kinds:
            first = None
    return first is not None and not first & {"thinking", "redacted_thinking"}
