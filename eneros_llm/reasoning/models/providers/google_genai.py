"""The client for Google's Gemini API."""

from collections.abc import Sequence
from typing import Any

import langchain_google_genai
from google.genai.types import FunctionDeclaration

from eneros_llm.reasoning.models.providers.adapter import Adapter
from eneros_llm.reasoning.models.providers.connection import Connection
from eneros_llm.reasoning.models.providers.schemas import Schema, inlined, subschemas


class ChatGoogleGenerativeAI(Adapter, langchain_google_genai.ChatGoogleGenerativeAI):  # type: ignore[misc]
    """A tool whose parameters Gemini's own kind of schema cannot hold is sent as JSON Schema."""

    def adapt_parameters(self, schema: Schema) -> Schema:
        # The client logs a warning for each key that it drops, at each request.
        whole = inlined(schema)
        for each in subschemas(whole):
            if each.get("additionalProperties") is False:
                del each["additionalProperties"]
        return whole

    def _format_tools(self, tools: Sequence[Any] | None = None, functions: Any = None) -> Any:
        return super()._format_tools(tools and [*map(_declared, tools)], functions)


def build(connection: Connection, options: dict[str, Any]) -> ChatGoogleGenerativeAI:
    arguments = {
        "api_key": connection.sent_key,
        "base_url": connection.base_url,
        "vertexai": False,  # the environment could otherwise have it send Google Cloud credentials
        "timeout": connection.timeout_secs,
        "require_finish_signal": True,
    }
    attempts = 1 + options.pop("max_retries", connection.retries)  # it counts the first as one
    return ChatGoogleGenerativeAI(**arguments | options, max_retries=attempts)


def _declared(tool: Any) -> Any:
    function = tool.get("function") if isinstance(tool, dict) else None
    if not function:
        return tool
    _, *inner = subschemas(function.get("parameters", {}))
    if all(map(_fits_gemini, inner)):
        return tool
    return FunctionDeclaration(
        name=function["name"],
        description=function.get("description"),
        parameters_json_schema=function["parameters"],
    )


def _fits_gemini(schema: Schema) -> bool:
    """Tells whether Gemini's subset of OpenAPI can say what this schema does."""
    kind = schema.get("type")
    return not (
        any(not isinstance(value, str) for value in schema.get("enum", ()))
        or schema.keys() & {"const", "oneOf", "allOf", "prefixItems"}
        or not (isinstance(kind, str) or "anyOf" in schema)
        or (kind == "object" and not schema.get("properties"))
        or (kind == "array" and not schema.get("items"))
    )
