"""Anthropic's Messages API, with thinking that is bound to all that came before it."""

import hashlib
import json
from typing import ClassVar

from providers.server import THOUGHT, Provider, halves, require, require_plain_function, server_sent


def error(kind, message):
    return {"type": "error", "error": {"type": kind, "message": message}}


def blocks_of(message):
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def signature(body, messages):
    prefix = [body.get("system"), body.get("tools"), messages]
    return hashlib.sha256(json.dumps(prefix, sort_keys=True).encode()).hexdigest()


class Anthropic(Provider):
    model, honours_forcing = "anthropic:claude-opus-5-5", False
    errors: ClassVar = {
        "limited": (429, error("rate_limit_error", "This request would exceed your rate limit")),
        "bad key": (401, error("authentication_error", "invalid x-api-key")),
        "no credit": (400, error("invalid_request_error", "Your credit balance is too low")),
        "overloaded": (529, error("overloaded_error", "Overloaded")),
    }

    def rejection(self, message):
        return error("invalid_request_error", message)

    def sampling(self, body):
        return body.get("temperature"), body.get("seed"), body["max_tokens"]

    def offered(self, body):
        return [tool["name"] for tool in body["tools"]]

    def is_forced(self, body):
        return body.get("tool_choice", {}).get("type") in ("any", "tool")

    def check(self, body):
        require("seed" not in body, "seed: Extra inputs are not permitted")
        require(not self.is_forced(body), "tool_choice: this model cannot be forced to use a tool")
        for tool in body.get("tools", ()):
            require_plain_function(tool["name"], tool["input_schema"])
        messages, waiting, turn = body["messages"], set(), []
        require(messages[-1]["role"] == "user", "the conversation must end with a user message")
        for n, message in enumerate(messages):
            blocks = blocks_of(message)
            results = {block["tool_use_id"] for block in blocks if block["type"] == "tool_result"}
            require(results == waiting, "tool_use ids were found without tool_result blocks")
            waiting = {block["id"] for block in blocks if block["type"] == "tool_use"}
            turn = [*turn, blocks] if message["role"] == "assistant" or results else []
            for block in blocks:
                require(block.get("text") != "", "text content blocks must be non-empty")
                require(
                    block["type"] != "thinking"
                    or block["signature"] == signature(body, messages[:n]),
                    "Invalid `signature` in `thinking` block. It is bound to another conversation",
                )
        if turn and body.get("thinking", {}).get("type") == "enabled":
            require(turn[0][0]["type"] == "thinking", "the turn must start with a thinking block")

    def write(self, reply, body, path):
        signed = signature(body, body["messages"])
        blocks = [{"type": "thinking", "thinking": THOUGHT, "signature": signed}]
        blocks += [{"type": "text", "text": reply.text}] if reply.text else []
        blocks += [
            {"type": "tool_use", "id": self.new_id(), "name": name, "input": arguments}
            for name, arguments in reply.calls
        ]
        ending = {"cut": "max_tokens", "refused": "refusal"}.get(reply.ending)
        end = {"stop_reason": ending or ("tool_use" if reply.calls else "end_turn")}
        usage = {"usage": {"input_tokens": 10, "output_tokens": 5}}
        head = {"id": self.new_id(), "type": "message", "role": "assistant", "model": body["model"]}
        if not body.get("stream"):
            return head | usage | end | {"content": blocks}
        events = [{"type": "message_start", "message": head | usage | {"content": []}}]
        for n, block in enumerate(blocks):
            if block["type"] == "tool_use":
                start, parts = block | {"input": {}}, halves(json.dumps(block["input"]))
                deltas = [{"type": "input_json_delta", "partial_json": part} for part in parts]
            else:
                keys = [key for key in block if key != "type"]
                start = block | dict.fromkeys(keys, "")
                deltas = [{"type": f"{key}_delta", key: block[key]} for key in keys]
            events += [{"type": "content_block_start", "index": n, "content_block": start}]
            events += [{"type": "content_block_delta", "index": n, "delta": d} for d in deltas]
            events += [{"type": "content_block_stop", "index": n}]
        if reply.ending != "dropped":
            events += [{"type": "message_delta", "delta": end} | usage, {"type": "message_stop"}]
        return server_sent(events, named=True)
