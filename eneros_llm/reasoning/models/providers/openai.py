"""The client for OpenAI, and for the servers that are compatible with it."""

import copy
from functools import cached_property
from typing import Any

import langchain_openai
import openai
from langchain_core.messages import AIMessage

from eneros_llm.reasoning.models.providers.adapter import Adapter
from eneros_llm.reasoning.models.providers.chat_completions import VendorFields
from eneros_llm.reasoning.models.providers.connection import Connection
from eneros_llm.reasoning.models.providers.schemas import Schema, subschemas

_MOST_REPETITIONS = 500
"""llama.cpp unrolls each bound into its grammar, and cannot build one with long repetitions."""
_NEEDS_STREAMING, _REFUSES_FORCING = "enable_thinking", "tool_choice"
"""A compatible server's rules are known only from the parameter that its 400 names."""


class ChatOpenAI(Adapter, VendorFields, langchain_openai.ChatOpenAI):
    """It also learns that a server needs streaming or refuses a forced call, as DashScope does."""

    def can_be_forced(self) -> bool:
        return _REFUSES_FORCING not in self._rules

    def adapt_parameters(self, schema: Schema) -> Schema:
        if not self.openai_api_base:
            return schema
        unbounded = copy.deepcopy(schema)
        for each in subschemas(unbounded):
            for key in ("maxItems", "maxLength"):
                if each.get(key, 0) > _MOST_REPETITIONS:
                    del each[key]
        return unbounded

    @cached_property
    def _rules(self) -> set[str]:
        return set()

    def invoke(self, input: Any, config: Any = None, **kwargs: Any) -> AIMessage:
        while True:
            known = {*self._rules}
            try:
                return super().invoke(input, config, **self._within_rules(kwargs))
            except openai.BadRequestError as error:
                if not self._learn(error, kwargs) - known:
                    raise

    async def ainvoke(self, input: Any, config: Any = None, **kwargs: Any) -> AIMessage:
        while True:
            known = {*self._rules}
            try:
                return await super().ainvoke(input, config, **self._within_rules(kwargs))
            except openai.BadRequestError as error:
                if not self._learn(error, kwargs) - known:
                    raise

    def _within_rules(self, options: dict[str, Any]) -> dict[str, Any]:
        return options | {"stream": True} if _NEEDS_STREAMING in self._rules else options

    def _learn(self, error: Exception, options: dict[str, Any]) -> set[str]:
        """Notes and returns the rules that the server says this request has broken."""
        possible = {_NEEDS_STREAMING, *([_REFUSES_FORCING] if "tool_demand" in options else [])}
        self._rules.update(broken := {rule for rule in possible if rule in str(error)})
        return broken


def build(connection: Connection, options: dict[str, Any]) -> ChatOpenAI:
    own = options.pop("default_headers", {})
    if connection.base_url:
        arguments = connection.sdk_arguments(openai, connection.bearer | own)
    else:
        arguments = connection.sdk_arguments(openai, None) | {"default_headers": own}
    return ChatOpenAI(**arguments | {"stream_usage": True, "require_finish_signal": True} | options)
