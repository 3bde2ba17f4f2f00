"""Puts a list of examples to a chat model on a server, which cannot be made to continue a text."""

import re

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from eneros_llm.reasoning.models.completions import without_thinking

_ARROW = "=>"


def as_turns(task: str, fixed: str, nearest: str) -> list[BaseMessage]:
    """Returns the messages that ask for the end of the last line of `nearest`.

    Each line is `input => output`. Those of `nearest` become turns of the conversation, because a
    model that is shown only a list goes on with examples of its own.
    """
    messages: list[BaseMessage] = [
        SystemMessage(f"{task}\nReply with the reading alone, on one line. Examples:\n\n{fixed}")
    ]
    for given, output in re.findall(rf"(.*?) ?{_ARROW} ?([^\n]*)\n?", nearest, re.DOTALL):
        messages += [HumanMessage(given), *([AIMessage(output)] if output else [])]
    return messages


def output_in(reply: str) -> str:
    """Returns the output that a reply gives, without any code fence or repeated input."""
    lines = re.sub(r"```\w*\n", "", without_thinking(reply)).strip().splitlines() or [""]
    return lines[0].rpartition(_ARROW)[2].strip(" `")
