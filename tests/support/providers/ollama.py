"""Ollama's chat API. What Ollama would take in silence and get wrong is refused here."""

import json
from typing import ClassVar

from providers.server import THOUGHT, Provider, halves, require


class Ollama(Provider):
    model, honours_forcing = "ollama:qwen3:8b", False
    errors: ClassVar = {
        "limited": (429, {"error": "too many requests"}),
        "bad key": (401, {"error": "unauthorized"}),
        "no credit": (402, {"error": "payment required"}),
        "overloaded": (503, {"error": "server busy, please try again"}),
    }

    def rejection(self, message):
        return {"error": message}

    def sampling(self, body):
        return tuple(map(body["options"].get, ("temperature", "seed", "num_predict")))

    def offered(self, body):
        return [tool["function"]["name"] for tool in body["tools"]]

    def is_forced(self, body):
        return False

    def check(self, body):
        tokens = len(json.dumps([body["messages"], body.get("tools")])) / 4
        require(tokens < body["options"].get("num_ctx", 4096), "the prompt would be truncated")
        for tool in body.get("tools") or ():
            for name, schema in tool["function"]["parameters"].get("properties", {}).items():
                require(schema.get("type"), f"{name} has no type")
                require("$ref" not in json.dumps(schema), f"{name} has a reference")

    def write(self, reply, body, path):
        calls = [{"function": {"name": name, "arguments": args}} for name, args in reply.calls]
        # A model whose template does not set its thinking apart writes it in tags.
        texts = halves(f"<think>{THOUGHT}</think>\n{reply.text}")
        parts = [{"content": text} for text in texts] + [{"content": "", "tool_calls": calls}]
        lines = [{"message": {"role": "assistant", **part}, "done": False} for part in parts]
        if reply.ending != "dropped":
            end = {"done": True, "done_reason": "length" if reply.ending == "cut" else "stop"}
            usage = {"prompt_eval_count": 10, "eval_count": 5}
            lines += [{"message": {"role": "assistant", "content": ""}} | end | usage]
        return "".join(json.dumps({"model": body["model"]} | line) + "\n" for line in lines)
