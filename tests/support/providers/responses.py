"""OpenAI's Responses API, which its client chooses for the newest models."""

import json

from providers.chat_completions import OpenAI
from providers.server import THOUGHT, require, require_plain_function, server_sent


class OpenAIResponses(OpenAI):
    model = "openai:gpt-6"

    def sampling(self, body):
        return body.get("temperature"), body.get("seed"), body.get("max_output_tokens")

    def offered(self, body):
        return [tool["name"] for tool in body["tools"]]

    def check(self, body):
        require("seed" not in body, "Unknown parameter: 'seed'")
        for tool in body.get("tools", ()):
            require_plain_function(tool["name"], tool["parameters"])
        called, answered = (
            {item["call_id"] for item in body["input"] if item.get("type") == kind}
            for kind in ("function_call", "function_call_output")
        )
        require(called == answered, "No tool output found for function call")
        has_thought = False
        for item in body["input"]:
            has_thought = item.get("type") == "reasoning" or (has_thought and "output" not in item)
            if item.get("type") == "function_call" and item.get("id"):
                require(has_thought, "a function_call was provided without its 'reasoning' item")

    def write(self, reply, body, path):
        summary = [{"type": "summary_text", "text": THOUGHT}]
        items = [{"type": "reasoning", "id": f"rs_{self.new_id()}", "summary": summary}]
        if reply.text:
            words = [{"type": "output_text", "text": reply.text, "annotations": []}]
            said = {"type": "message", "role": "assistant", "content": words}
            items += [said | {"id": f"msg_{self.new_id()}"}]
        for name, arguments in reply.calls:
            call = {"type": "function_call", "name": name, "arguments": json.dumps(arguments)}
            items += [call | {"id": f"fc_{self.new_id()}", "call_id": self.new_id()}]
        why = {"cut": "max_output_tokens", "refused": "content_filter"}.get(reply.ending)
        whole = {
            "id": f"resp_{self.new_id()}",
            "object": "response",
            "model": body["model"],
            "status": "incomplete" if why else "completed",
            "incomplete_details": why and {"reason": why},
            "output": items,
            "usage": {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15},
        }
        if not body.get("stream"):
            return whole
        events = [{"type": "response.created", "response": whole | {"output": []}}]
        for n, item in enumerate(items):
            place = {"output_index": n, "item_id": item["id"], "content_index": 0}
            empty = {key: type(item[key])() for key in item.keys() & {"arguments", "content"}}
            events += [place | {"type": "response.output_item.added", "item": item | empty}]
            if item["type"] == "message":
                events += [place | {"type": "response.output_text.delta", "delta": reply.text}]
            elif item["type"] == "function_call":
                kind = "response.function_call_arguments.delta"
                events += [place | {"type": kind, "delta": item["arguments"]}]
            events += [place | {"type": "response.output_item.done", "item": item}]
        if reply.ending != "dropped":
            events += [{"type": f"response.{whole['status']}", "response": whole}]
        return server_sent(events, named=True)
