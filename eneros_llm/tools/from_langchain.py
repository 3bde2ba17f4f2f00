"""Reads a LangChain tool or a compiled LangGraph graph as the parts of a tool of ours."""

import json
import sys
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, create_model

from eneros_llm.concurrency import run_on_loop
from eneros_llm.domain import InputError
from eneros_llm.i18n import Text
from eneros_llm.tools.reports import Report

_UNNAMED = "LangGraph"


class ToolParts(NamedTuple):
    name: str
    description: str
    arguments: type[BaseModel]
    result: type[BaseModel]
    function: Callable[..., Any]


def is_langchain_tool(given: object) -> bool:
    return _is_instance(given, "langchain_core.tools.base", "BaseTool")


def is_compiled_graph(given: object) -> bool:
    return _is_instance(given, "langgraph.pregel.main", "Pregel")


def _is_instance(given: object, module: str, name: str) -> bool:
    """Tests for a class without importing it, since whoever has an instance has done so."""
    return isinstance(given, getattr(sys.modules.get(module), name, ()))


def parts_of_tool(tool: Any) -> ToolParts:
    schema = tool.tool_call_schema
    schema = schema if isinstance(schema, Mapping) else schema.model_json_schema()

    def call(_: object, /, **arguments: Any) -> Report:
        return Report(summary=_as_text(_invoke(tool, arguments)))

    return ToolParts(tool.name, tool.description, _arguments(tool.name, schema), Report, call)


def parts_of_graph(graph: Any) -> ToolParts:
    """Reads a graph. One that takes `messages` is sent a `request`, and its last one returned."""
    if graph.name == _UNNAMED:
        raise InputError("A graph needs a name to be a tool, as in compile(name='forecaster').")
    talks = "messages" in graph.channels
    asking = {"type": "object", "properties": {"request": {"type": "string"}}}
    schema = asking | {"required": ["request"]} if talks else graph.get_input_jsonschema()

    def call(_: object, /, **arguments: Any) -> Report:
        given = {"messages": [("user", arguments["request"])]} if talks else arguments
        if "__interrupt__" in (ended := _invoke(graph, given) or {}):
            raise InputError("The graph {name} paused, and a tool cannot wait.", name=graph.name)
        if talks:
            return Report(summary=unchecked(ended["messages"][-1].text))
        return Report(summary=_as_text(ended))

    about = str(schema.get("description") or f"Asks {graph.name}.")
    return ToolParts(graph.name, about, _arguments(graph.name, schema), Report, call)


def unchecked(words: str) -> Text:
    return Text("A model's words, not checked: {words}", words=words)


def _arguments(name: str, schema: Mapping[str, Any]) -> type[BaseModel]:
    """Returns a model with that JSON schema, which leaves the checking to the tool itself."""

    class Arguments(BaseModel):
        model_config = ConfigDict(extra="allow")

        @classmethod
        def model_json_schema(cls, *_: Any, **__: Any) -> dict[str, Any]:
            return {"properties": {}} | dict(json.loads(json.dumps(schema)))

    return create_model(name, __base__=Arguments)


def _invoke(runnable: Any, given: dict[str, Any]) -> Any:
    """Calls it apart from any graph around it. One with only an async half runs on the loop."""
    from eneros_llm.tools.tracing import outside_the_graph

    with outside_the_graph():
        try:
            return runnable.invoke(given)
        except NotImplementedError:
            return run_on_loop(runnable.ainvoke(given))


def _as_text(output: Any) -> str:
    if isinstance(output, BaseModel):
        return output.model_dump_json()
    return (
        output if isinstance(output, str) else json.dumps(output, ensure_ascii=False, default=str)
    )
