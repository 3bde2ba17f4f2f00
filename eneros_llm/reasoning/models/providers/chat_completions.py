"""The fields that servers add to OpenAI's chat completions, which LangChain's classes drop."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_openai.chat_models.base import BaseChatOpenAI

if TYPE_CHECKING:
    _Model = BaseChatOpenAI
else:
    _Model = object

_EXTRAS = "tool_call_extra_content"


class VendorFields(_Model):
    """Keeps DeepSeek's `reasoning_content` and Gemini's `extra_content`, and sends them back."""

    def _create_chat_result(
        self, response: Any, generation_info: dict[str, Any] | None = None
    ) -> ChatResult:
        result = super()._create_chat_result(response, generation_info)
        choices = response["choices"] if isinstance(response, dict) else response.choices
        for generation, choice in zip(result.generations, choices, strict=True):
            _keep(dict(dict(choice)["message"]), generation.message)
        return result

    def _convert_chunk_to_generation_chunk(
        self, chunk: dict[str, Any], default_chunk_class: type, base_generation_info: Any
    ) -> ChatGenerationChunk | None:
        read = super()._convert_chunk_to_generation_chunk(
            chunk, default_chunk_class, base_generation_info
        )
        if read and chunk.get("choices"):
            _keep(chunk["choices"][0]["delta"], read.message)
        return read

    def _get_request_payload(self, input_: Any, **kwargs: Any) -> dict[str, Any]:
        payload = super()._get_request_payload(input_, **kwargs)
        if "messages" not in payload:  # it is for the Responses API, which takes no seed
            payload.pop("seed", None)
            return payload
        messages = self._convert_input(input_).to_messages()
        for message, sent in zip(messages, payload["messages"], strict=True):
            kept = message.additional_kwargs
            if kept.get("reasoning_content") and "tools" in payload:
                sent["reasoning_content"] = kept["reasoning_content"]
            for call in sent.get("tool_calls", ()):
                if extra := kept.get(_EXTRAS, {}).get(call["id"]):
                    call["extra_content"] = extra
        return payload


def _keep(received: Mapping[str, Any], message: BaseMessage) -> None:
    calls = [dict(call) for call in received.get("tool_calls") or ()]
    fields = {
        "reasoning_content": received.get("reasoning_content"),
        "refusal": received.get("refusal"),
        _EXTRAS: {
            c["id"]: c["extra_content"] for c in calls if c.get("id") and "extra_content" in c
        },
    }
    message.additional_kwargs |= {key: value for key, value in fields.items() if value}
