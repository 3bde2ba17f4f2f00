"""The client for DeepSeek."""

from typing import Any

import langchain_deepseek
import openai

from eneros_llm.reasoning.models.providers.adapter import Adapter
from eneros_llm.reasoning.models.providers.chat_completions import VendorFields
from eneros_llm.reasoning.models.providers.connection import Connection


class ChatDeepSeek(Adapter, VendorFields, langchain_deepseek.ChatDeepSeek):
    """DeepSeek thinks by default. It then refuses a forced call, and wants its thinking back."""

    def can_be_forced(self) -> bool:
        return not self._is_thinking

    @property
    def _is_thinking(self) -> bool:
        return (self.extra_body or {}).get("thinking") != {"type": "disabled"}

    def _get_request_payload(self, input_: Any, **kwargs: Any) -> dict[str, Any]:
        payload = super()._get_request_payload(input_, **kwargs)
        for message in payload["messages"]:
            if message["role"] == "assistant" and self._is_thinking and "tools" in payload:
                message.setdefault("reasoning_content", "")  # another model may have written it
        return payload


def build(connection: Connection, options: dict[str, Any]) -> ChatDeepSeek:
    # Its SDK is OpenAI's, which would send it OpenAI's organisation from the environment.
    headers = connection.bearer | options.pop("default_headers", {})
    whole = {"stream_usage": True, "require_finish_signal": True}
    return ChatDeepSeek(**connection.sdk_arguments(openai, headers) | whole | options)
