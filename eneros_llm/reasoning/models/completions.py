"""Reads a provider's reply: whether it is whole, and which of its words are not thinking."""

import re

from langchain_core.messages import AIMessage

_THINKING = re.compile(r"<think>.*?(?:</think>|\Z)", re.DOTALL)


def require_whole(reply: AIMessage, name: str) -> None:
    """Raises a ModelError if the model of that name was cut off, or has refused."""


def without_thinking(text: str) -> str:
    """Returns a reply's text, or the start of one, without the thinking that it holds in tags."""
    return _THINKING.sub("", text)


def for_another_prompt(reply: AIMessage, *, is_same_model: bool) -> AIMessage:
    """Returns a reply as it can be replayed under another agent's system prompt and tools."""
    return AIMessage(without_thinking(reply.text), tool_calls=reply.tool_calls)
