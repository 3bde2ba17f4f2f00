"""Reads a provider's reply: whether it is whole, and which of its words are not thinking."""

import re

from langchain_core.messages import AIMessage

from eneros_llm.domain import ModelError

BROKEN_OFF = "eneros_broken_off"
"""This key in `response_metadata` marks a streamed reply that ended in the middle."""
ORIGIN = "eneros_origin"
"""This key in `response_metadata` holds a digest of what a reply's thinking is bound to."""

_TAGS = ("think", "thinking", "thought")
_THINKING = re.compile(rf"<({'|'.join(_TAGS)})>.*?(?:</\1>|\Z)", re.DOTALL)
_ENDING_KEYS = ("normalized_finish_reason", "finish_reason", "stop_reason", "done_reason")
_TOO_LONG = {"length", "max_tokens"}
_OUT_OF_CONTEXT = {"context_exceeded", "model_context_window_exceeded"}
_REFUSED = {"refusal", "content_filter", "safety"}
_FAILED = {"error", "abort", "aborted", "insufficient_system_resource", "pause_turn"}


def require_whole(reply: AIMessage, name: str) -> None:
    """Raises a ModelError if the model of that name was cut off, or has refused."""
    noted = reply.response_metadata
    endings = [str(noted[key]).lower() for key in _ENDING_KEYS if noted.get(key)]
    if _TOO_LONG.intersection(endings):
        raise ModelError(
            "The reply of {name} was cut off, so none of it was used. Ask for less, or raise "
            "[llm] max_tokens.",
            name=name,
        )
    if _OUT_OF_CONTEXT.intersection(endings):
        raise ModelError("The conversation is too long for this model. Start a new thread.")
    if _REFUSED.intersection(endings) or _holds_a_refusal(reply):
        raise ModelError("{name} refused to answer. Put the request another way.", name=name)
    if _FAILED.intersection(endings) or noted.get(BROKEN_OFF):
        raise broken_off(name)


def broken_off(name: str) -> ModelError:
    """Returns the error for a reply that the server did not finish."""
    return ModelError(
        "The reply of {name} broke off, so none of it was used. Ask again.", name=name
    )


def without_thinking(text: str) -> str:
    """Returns a reply's text, or the start of one, without the thinking that it holds in tags."""
    # Some chat templates write the opening tag themselves, so a reply holds only the closing one.
    words = _THINKING.sub("", text).rpartition("</think>")[2]
    start = words.lstrip()
    return "" if start and any(f"<{tag}>".startswith(start) for tag in _TAGS) else words


def for_another_prompt(reply: AIMessage, *, is_same_model: bool) -> AIMessage:
    """Returns a reply as it can be replayed under another agent's system prompt and tools.

    Its thinking is left out. The model that wrote it still gets the fields that came beside its
    calls, such as Gemini's thought signatures and DeepSeek's `reasoning_content`.
    """
    return AIMessage(
        without_thinking(reply.text),
        id=reply.id,
        tool_calls=reply.tool_calls,
        additional_kwargs=reply.additional_kwargs if is_same_model else {},
        response_metadata={
            key: value
            for key, value in reply.response_metadata.items()
            if is_same_model and key == ORIGIN
        },
    )


def _holds_a_refusal(reply: AIMessage) -> bool:
    blocks = (block for block in reply.content if isinstance(block, dict))
    feedback = reply.response_metadata.get("prompt_feedback") or {}
    return bool(
        reply.additional_kwargs.get("refusal")
        or feedback.get("block_reason")
        or any(block.get("type") == "refusal" for block in blocks)
    )
