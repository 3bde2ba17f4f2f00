"""Google's Gemini API, with the thought signatures that Gemini 3 requires."""

import base64
import re
from typing import ClassVar

from providers.server import THOUGHT, Provider, halves, require, server_sent

_SKIP = "skip_thought_signature_validator"


def error(code, status, message, reason=None):
    details = [{"reason": reason}] if reason else []
    return code, {"error": {"code": code, "message": message, "status": status, "details": details}}


def check_schema(schema):
    kind, options = schema.get("type"), schema.get("anyOf") or schema.get("any_of")
    require(kind or options, "a schema must have a type")
    require(kind == "STRING" or "enum" not in schema, "enum: only allowed for STRING type")
    require(kind != "ARRAY" or "items" in schema, "items: missing field")
    require(kind != "OBJECT" or schema.get("properties"), "properties: should be non-empty")
    inner = [*schema.get("properties", {}).values(), *(options or ()), schema.get("items")]
    for each in filter(None, inner):
        check_schema(each)


class Gemini(Provider):
    model = "google_genai:gemini-3-flash"
    options: ClassVar = {"max_retries": 0}  # its client waits a second, whatever a server says
    errors: ClassVar = {
        "limited": error(429, "RESOURCE_EXHAUSTED", "You exceeded your current quota"),
        "bad key": error(400, "INVALID_ARGUMENT", "API key not valid", "API_KEY_INVALID"),
        "no credit": error(429, "RESOURCE_EXHAUSTED", "Your prepayment credits are depleted"),
        "overloaded": error(503, "UNAVAILABLE", "The model is overloaded"),
    }

    def __init__(self):
        super().__init__()
        self.signatures = {}

    def rejection(self, message):
        return error(400, "INVALID_ARGUMENT", message)[1]

    def sampling(self, body):
        return tuple(map(body["generationConfig"].get, ("temperature", "seed", "maxOutputTokens")))

    def functions(self, body):
        return [each for tool in body.get("tools", ()) for each in tool["functionDeclarations"]]

    def offered(self, body):
        return [function["name"] for function in self.functions(body)]

    def is_forced(self, body):
        return body.get("toolConfig", {}).get("functionCallingConfig", {}).get("mode") == "ANY"

    def check(self, body):
        for function in self.functions(body):
            require(re.fullmatch(r"[a-zA-Z_][\w.:-]{0,63}", function["name"], re.A), "invalid name")
            if "parameters" in function:
                check_schema(function["parameters"])
        waiting, turn = [], []
        for content in [*body["contents"], {"role": "end", "parts": []}]:
            parts = content["parts"]
            results = [p["functionResponse"]["name"] for p in parts if "functionResponse" in p]
            require(sorted(results) == sorted(waiting), "function responses must match the calls")
            calls = [part for part in parts if "functionCall" in part]
            waiting = [call["functionCall"]["name"] for call in calls]
            turn = [] if content["role"] == "user" and not results else [*turn, *calls[:1]]
        for first in turn:
            given = first.get("thoughtSignature", "")
            require(given, "Function call is missing a thought_signature")
            # The documented dummy is for calls that Gemini did not write.
            own = self.signatures.get(repr(first["functionCall"]), [_SKIP])
            require(given in own, "Corrupted thought signature")

    def write(self, reply, body, path):
        parts = [{"text": THOUGHT, "thought": True}]
        parts += [{"text": half} for half in halves(reply.text) if half]
        calls = [{"functionCall": {"args": args, "name": name}} for name, args in reply.calls]
        for first in calls[:1]:
            first["thoughtSignature"] = base64.urlsafe_b64encode(self.new_id().encode()).decode()
            own = self.signatures.setdefault(repr(first["functionCall"]), [])
            own.append(first["thoughtSignature"])
        ending = {"cut": "MAX_TOKENS", "refused": "SAFETY"}.get(reply.ending, "STOP")

        def response(parts, **more):
            usage = {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15}
            candidate = {"content": {"role": "model", "parts": parts}, **more}
            return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": "gemini-3"}

        if "streamGenerateContent" not in path:
            return response(parts + calls, finishReason=ending)
        events = [response([part]) for part in parts] + ([response(calls)] if calls else [])
        last = [] if reply.ending == "dropped" else [response([{"text": ""}], finishReason=ending)]
        return server_sent(events + last)
