"""The client for Ollama."""

import json
from collections.abc import AsyncIterator, Iterator
from typing import Any

import langchain_ollama
from langchain_core.exceptions import ContextOverflowError, IncompleteStreamError
from langchain_core.messages import BaseMessage

from eneros_llm.reasoning.models.providers.adapter import Adapter
from eneros_llm.reasoning.models.providers.connection import Connection, header_filters
from eneros_llm.reasoning.models.providers.schemas import Schema, inlined, subschemas

_CONTEXT_TOKENS = 32_768
"""Ollama's own default is 4,096 on most machines, which the tools alone would overflow."""
_BYTES_PER_TOKEN = 3
"""Tokenizers get more than this into a token of English or JSON, and about this of Chinese."""
_KEPT_KEYS = {"type", "items", "description", "enum"}
"""Ollama's client drops all other keys of a parameter."""
_TYPE_NAMES = {bool: "boolean", int: "integer", float: "number", str: "string"}


class ChatOllama(Adapter, langchain_ollama.ChatOllama):
    """Ollama ignores a tool choice, and silently drops the start of a prompt that is too long."""

    def can_be_forced(self) -> bool:
        return False

    def adapt_parameters(self, schema: Schema) -> Schema:
        whole = inlined(schema)
        for each in subschemas(whole):
            each.pop("title", None)
        return whole | {"properties": {n: _typed(own) for n, own in whole["properties"].items()}}

    def _chat_params(
        self, messages: list[BaseMessage], stop: list[str] | None = None, **kwargs: Any
    ) -> dict[str, Any]:
        params = super()._chat_params(messages, stop, **kwargs)
        params["options"] = {"num_ctx": _CONTEXT_TOKENS, **params["options"]}
        prompt = json.dumps([params["messages"], params.get("tools")], ensure_ascii=False)
        tokens, room = len(prompt.encode()) // _BYTES_PER_TOKEN, params["options"]["num_ctx"]
        if tokens > room:
            raise ContextOverflowError(f"about {tokens} tokens, and options.num_ctx is {room}")
        return params

    def _create_chat_stream(self, *args: Any, **kwargs: Any) -> Iterator[Any]:
        part = None
        for part in super()._create_chat_stream(*args, **kwargs):
            yield part
        _require_last(part)

    async def _acreate_chat_stream(self, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        part = None
        async for part in super()._acreate_chat_stream(*args, **kwargs):
            yield part
        _require_last(part)


def build(connection: Connection, options: dict[str, Any]) -> ChatOllama:
    if "max_tokens" in options:
        options.setdefault("num_predict", options.pop("max_tokens"))
    client = {"timeout": connection.timeout_secs} | options.pop("client_kwargs", {})
    arguments: dict[str, Any] = {"base_url": connection.base_url, "client_kwargs": client}
    if connection.base_url or connection.key:
        client["headers"] = connection.bearer | client.get("headers", {})
        plain, awaited = header_filters(client["headers"])
        arguments |= {"sync_client_kwargs": plain, "async_client_kwargs": awaited}
    return ChatOllama(**arguments | options)


def _require_last(part: Any) -> None:
    if not (part and part.get("done")):
        raise IncompleteStreamError("Ollama's stream ended before its reply did.")


def _typed(schema: Schema) -> Schema:
    """Returns a parameter in the keys that the client keeps. An object's fields are described."""
    forms = schema.get("anyOf") or schema.get("oneOf") or [schema]
    forms = [form for form in forms if form.get("type") != "null"] or forms
    merged = {key: value for form in [*forms, schema] for key, value in form.items()}
    typed = {key: merged[key] for key in sorted(_KEPT_KEYS - {"enum"}) if key in merged}
    choices = [form.get("enum") or ([form["const"]] if "const" in form else []) for form in forms]
    if all(choices):
        typed["enum"] = [value for own in choices for value in own]
    kinds = [*dict.fromkeys(kind for form in forms for kind in _types_of(form))]
    typed["type"] = kinds[0] if len(kinds) == 1 else kinds
    if nested := [form for form in forms if form.keys() & {"properties", "prefixItems"}]:
        shapes = " or ".join(json.dumps(form, ensure_ascii=False) for form in nested)
        typed["description"] = f"{schema.get('description', '')} JSON Schema: {shapes}".strip()
    return typed


def _types_of(schema: Schema) -> list[str]:
    if kind := schema.get("type"):
        return [kind] if isinstance(kind, str) else kind
    values = schema.get("enum") or ([schema["const"]] if "const" in schema else [])
    named = [_TYPE_NAMES.get(type(value), "null") for value in values]
    return named or [*_TYPE_NAMES.values(), "array", "object"]
