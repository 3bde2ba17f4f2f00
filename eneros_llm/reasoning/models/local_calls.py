"""How a model in this process is shown tools, and how its calls are written, held and read."""

import json
import re
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolMessage

_OPEN, _CLOSE = "<tool_call>", "</tool_call>"
_MOST_CALLS = 8
_JSON_STYLE = {
    "whitespace_flexible": False,
    "item_separator": ", ",
    "key_separator": ": ",
    "lenient": True,  # a format that the grammar does not know, such as `path`, is any string
}
_TOOLS = """
### Tools

You may call one or more functions to assist with the user query.
You are provided with function signatures within <tools></tools> XML tags:

<tools>
{signatures}
</tools>

For each function call, return a json object with function name and arguments within \
<tool_call></tool_call> XML tags:
<tool_call>
{{"name": <function-name>, "arguments": <args-json-object>}}
</tool_call>"""
"""These are the words that SmolLM3, Qwen and Hermes models were trained on."""


@dataclass(frozen=True)
class Offer:
    """The functions that a model may call in one reply."""

    functions: Sequence[dict[str, Any]] = ()
    must_call: bool = False

    @property
    def is_a_form(self) -> bool:
        """Whether the model only fills in one function's arguments, led by the grammar."""
        return self.must_call and len(self.functions) == 1

    def turns(
        self, messages: Sequence[BaseMessage], escape: Callable[[str], str]
    ) -> list[dict[str, str]]:
        """Rewrites the messages as plain turns, which any chat template can render.

        `escape` is applied to all that others wrote, so that it cannot pass for a marker.
        """
        system = [escape(each.text) for each in messages if isinstance(each, SystemMessage)]
        system += self._instructions(escape)
        chat = [{"role": "system", "content": "\n".join(system)}] if system else []
        for message in messages:
            if isinstance(message, SystemMessage):
                continue
            role, parts = "user", [escape(message.text)]
            if isinstance(message, AIMessage):
                calls = ({"name": c["name"], "arguments": c["args"]} for c in message.tool_calls)
                role = "assistant"
                parts += [f"{_OPEN}\n{escape(_as_json(call))}\n{_CLOSE}" for call in calls]
            elif isinstance(message, ToolMessage):
                parts = ["<tool_response>", *parts, "</tool_response>"]
            if (
                chat and chat[-1]["role"] == role == "user"
            ):  # some templates want turns to alternate
                parts.insert(0, chat.pop()["content"])
            chat.append({"role": role, "content": "\n".join(filter(None, parts))})
        return chat

    def grammar(self, terminal: Callable[[str], str]) -> str:
        """Returns the grammar of a reply. `terminal` writes a marker as the grammar knows it."""
        if not self.functions:
            return "start: /(.|\\n)+/"
        if self.is_a_form:
            starts = ["call"]
        elif self.must_call:
            starts = ["call", "calls"]
        else:
            starts = ["call", "calls", "WORDS"]
            # Only a marker that is a token of its own can end the words before it.
            starts += ["WORDS calls"] if terminal(_OPEN) != json.dumps(_OPEN) else []
        rules = [
            f"start: {' | '.join(starts)}",
            f'calls: tagged ("\\n" tagged){{0,{_MOST_CALLS - 1}}}',
            f'tagged: {terminal(_OPEN)} "\\n" call "\\n" {terminal(_CLOSE)}',
            f"WORDS: /[^{{<\\s](?s:.*)/ & ~/(?s:.*){_OPEN}(?s:.*)/",
            f"call: {' | '.join(f'call{n}' for n in range(len(self.functions)))}",
        ]
        for n, function in enumerate(self.functions):
            schema = {"type": "object", **function.get("parameters", {}), "x-guidance": _JSON_STYLE}
            if "properties" in schema:
                schema["additionalProperties"] = False
            opening = json.dumps(f'{{"name": {_as_json(function["name"])}, "arguments": ')
            rules += [
                f'call{n}: {opening} arguments{n} "}}"',
                f"arguments{n}: %json {json.dumps(schema)}",
            ]
        return "\n".join(rules)

    def words_in(self, text: str, *, is_whole: bool) -> str:
        """Returns the words before a reply's calls. Those of a part are a start of the whole's."""
        if not self.functions:
            return text.strip()
        words = "" if text.startswith("{") else text.partition(_OPEN)[0]
        before, bracket, after = words.rpartition("<")
        may_open = bracket and not is_whole and _OPEN.startswith(bracket + after)
        return (before if may_open else words).strip()

    def read(self, text: str) -> AIMessage:
        """Returns the message that a reply is. If a call breaks off, none of its calls is made."""
        words = self.words_in(text, is_whole=True)
        rest = text.strip().removeprefix(words)
        calls = []
        try:
            while rest := re.sub(rf"\A(\s|{_OPEN}|{_CLOSE})*", "", rest):
                call, end = json.JSONDecoder().raw_decode(rest)
                calls.append({"name": call["name"], "args": call["arguments"]})
                rest = rest[end:]
        except ValueError:
            broken = {"name": None, "args": rest, "id": _new_id(), "error": "the call was too long"}
            return AIMessage(words, invalid_tool_calls=[broken])
        return tool_call_message(calls).model_copy(update={"content": words})

    def _instructions(self, escape: Callable[[str], str]) -> list[str]:
        if self.is_a_form:
            how = 'Call a tool by writing {"name": ..., "arguments": {...}}.'
            name, description = (self.functions[0].get(key) for key in ("name", "description"))
            return [how, escape(f"{name}: {description}")] if description else []
        signatures = "\n".join(escape(_as_json(_untitled(each))) for each in self.functions)
        return [_TOOLS.format(signatures=signatures)] if signatures else []


def tool_call_message(calls: Iterable[Mapping[str, Any]]) -> AIMessage:
    """Returns a model's message that makes these calls, each under a new id."""
    return AIMessage("", tool_calls=[{**call, "id": _new_id()} for call in calls])


def _untitled(schema: Any) -> Any:
    """Returns a schema without its titles, which repeat its names and take time to read."""
    if isinstance(schema, list):
        return [_untitled(each) for each in schema]
    if isinstance(schema, dict):
        kept = (key for key in schema if not (key == "title" and isinstance(schema[key], str)))
        return {key: _untitled(schema[key]) for key in kept}
    return schema


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _new_id() -> str:
    return f"call_{secrets.token_hex(6)}"
