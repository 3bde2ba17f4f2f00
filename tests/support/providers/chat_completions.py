"""OpenAI's chat completions, and the servers that add rules of their own to them."""

import json
import re
from typing import ClassVar

from providers.server import THOUGHT, Provider, halves, require, require_plain_function, server_sent


def error(message, code=None, kind="invalid_request_error"):
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


class OpenAI(Provider):
    model, path = "openai:gpt-4.1", "/v1"
    errors: ClassVar = {
        "limited": (429, error("Rate limit reached for requests", "rate_limit_exceeded")),
        "bad key": (401, error("Incorrect API key provided", "invalid_api_key")),
        "no credit": (429, error("You exceeded your current quota", "insufficient_quota")),
        "overloaded": (503, error("The engine is currently overloaded", kind="server_error")),
    }
    limit_key = "max_completion_tokens"

    def rejection(self, message):
        return error(message)

    def sampling(self, body):
        return body.get("temperature"), body.get("seed"), body.get(self.limit_key)

    def offered(self, body):
        return [tool["function"]["name"] for tool in body["tools"]]

    def is_forced(self, body):
        return body.get("tool_choice", "auto") not in ("auto", "none")

    def check(self, body):
        require(len(body.get("tools", ())) <= 128, "'tools' is too long")
        for tool in body.get("tools", ()):
            require_plain_function(tool["function"]["name"], tool["function"]["parameters"])
        waiting = set()
        for message in [*body["messages"], {"role": "end"}]:
            if message["role"] == "tool":
                require(message["tool_call_id"] in waiting, "a tool message must follow its call")
                waiting.remove(message["tool_call_id"])
                continue
            require(not waiting, "'tool_calls' must be followed by tool messages")
            waiting = {call["id"] for call in message.get("tool_calls", ())}
            for call in message.get("tool_calls", ()):
                require_plain_function(call["function"]["name"], {"type": "object"})
            blocks = message.get("content") if isinstance(message.get("content"), list) else ()
            require(all(block["type"] == "text" for block in blocks), "unknown content type")
            if message["role"] == "assistant":
                self.check_reply(message, body)

    def check_reply(self, message, body):
        require("reasoning_content" not in message, "unknown field 'reasoning_content'")

    def thinking(self, calls):
        """Returns the fields that hold a reply's thinking. OpenAI shows none."""
        return {}

    def write(self, reply, body, path):
        calls = [
            {
                "id": self.new_id(),
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(arguments)},
            }
            for name, arguments in reply.calls
        ]
        ending = {"cut": "length", "refused": "content_filter"}.get(reply.ending)
        ending = ending or ("tool_calls" if calls else "stop")
        opening = {"role": "assistant", **self.thinking(calls)}
        head = {"id": self.new_id(), "model": body["model"]}
        usage = {"usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}}
        if not body.get("stream"):
            message = opening | {"content": reply.text or None, "tool_calls": calls or None}
            choice = {"index": 0, "message": message, "finish_reason": ending}
            return head | usage | {"choices": [choice]}
        deltas = [opening, *({"content": half} for half in halves(reply.text))]
        for n, call in enumerate(calls):
            start, rest = halves(call["function"]["arguments"])
            begun = call | {"index": n, "function": call["function"] | {"arguments": start}}
            deltas += [{"tool_calls": [begun]}]
            deltas += [{"tool_calls": [{"index": n, "function": {"arguments": rest}}]}]
        events = [head | {"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
        if reply.ending == "dropped":
            return server_sent(events)
        events += [head | {"choices": [{"index": 0, "delta": {}, "finish_reason": ending}]}]
        if body.get("stream_options", {}).get("include_usage"):
            events += [head | usage | {"choices": []}]
        return server_sent(events) + "data: [DONE]\n\n"


class DeepSeek(OpenAI):
    """In thinking mode, which is its default."""

    model = "deepseek:deepseek-v4-pro"
    errors: ClassVar = OpenAI.errors | {"no credit": (402, error("Insufficient Balance"))}
    limit_key, honours_forcing = "max_tokens", False

    def __init__(self):
        super().__init__()
        self.own_calls = set()

    def check(self, body):
        super().check(body)
        require(not self.is_forced(body), "Thinking mode does not support this tool_choice")

    def check_reply(self, message, body):
        is_own = any(call["id"] in self.own_calls for call in message.get("tool_calls", ()))
        given = message.get("reasoning_content")
        require(
            given == THOUGHT if is_own else given is not None or "tool_calls" not in message,
            "The `reasoning_content` in the thinking mode must be passed back to the API.",
        )

    def thinking(self, calls):
        self.own_calls |= {call["id"] for call in calls}
        return {"reasoning_content": THOUGHT}


class Compatible(DeepSeek):
    """One server with the rules of DashScope's Qwen3, llama.cpp and Gemini's OpenAI route."""

    model = "qwen3-32b"
    errors: ClassVar = OpenAI.errors | {"no credit": (400, error("Access denied", "Arrearage"))}

    def __exit__(self, *_):
        super().__exit__()
        # A client cannot know these rules beforehand, so it may break each once for each loop.
        learnt = ("enable_thinking", "tool_choice")
        self.broken_rules = [r for r in self.broken_rules if not any(w in r for w in learnt)]

    def check(self, body):
        require(
            body.get("stream") or body.get("enable_thinking") is False,
            "parameter.enable_thinking must be set to false for non-streaming calls",
        )
        bounds = re.findall(r'"max(?:Items|Length)": (\d+)', json.dumps(body.get("tools")))
        require(all(int(n) < 2000 for n in bounds), "number of repetitions exceeds sane defaults")
        super().check(body)

    def check_reply(self, message, body):
        for call in message.get("tool_calls", ())[:1]:
            if call["id"] in self.own_calls:
                super().check_reply(message, body)
                require(call.get("extra_content") == self.signed(call), "missing thought_signature")

    def signed(self, call):
        return {"google": {"thought_signature": f"signed {call['id']}"}}

    def thinking(self, calls):
        for call in calls[:1]:
            call["extra_content"] = self.signed(call)
        return super().thinking(calls)
