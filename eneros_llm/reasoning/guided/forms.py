"""A shortlisted call as a schema that admits only the request's own ids and figures."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from eneros_llm.domain import Ref
from eneros_llm.language import ParsedText, parse_text
from eneros_llm.reasoning.guided.shortlist import Intent, RankedIntent
from eneros_llm.reasoning.request.measures import figures_for
from eneros_llm.reasoning.request.request import OperatorRequest, ToolCall
from eneros_llm.reasoning.request.slots import Slot, slots
from eneros_llm.tools import Tool


def missing_slot(tool: Tool, intent: Intent, request: OperatorRequest) -> Slot | None:
    """Returns what the request would have to add for this call, if anything."""
    schema = _argument_schemas(tool, intent, request)
    required = (name for name, field in tool.arguments.model_fields.items() if field.is_required())
    return next((slots(tool)[name] for name in required if name not in schema), None)


def function_schemas(
    intents: list[Intent], tools: Mapping[str, Tool], request: OperatorRequest
) -> list[dict[str, Any]]:
    """Returns one function's schema for each tool, which takes any of its shortlisted forms."""
    forms: dict[str, list[dict[str, Any]]] = {}
    for intent in intents:
        properties = _argument_schemas(tools[intent.tool], intent, request)
        form = {
            "type": "object",
            "properties": properties,
            "required": [*properties],
            "additionalProperties": False,
        }
        forms.setdefault(intent.tool, []).append(form)
    return [
        {
            "name": name,
            "description": "" if tools[name].is_built_in else tools[name].headline,
            "parameters": {
                **(own[0] if len(own) == 1 else {"type": "object", "anyOf": own}),
                "$defs": tools[name].arguments.model_json_schema().get("$defs", {}),
            },
        }
        for name, own in forms.items()
    ]


def few_shots(choices: list[RankedIntent], tools: Mapping[str, Tool]) -> Iterator[BaseMessage]:
    """Yields each choice's nearest example, the likeliest last, where a small model heeds it."""
    for intent, _, nearest, _ in reversed(choices):
        if not nearest:
            continue
        reading = parse_text(nearest)
        offers = _narrow(tools[intent.tool], intent, reading, reading.elements)
        arguments = {name: offer["enum"][0] for name, offer in offers.items() if "enum" in offer}
        yield HumanMessage(reading.canonical)
        yield AIMessage("", tool_calls=[{"name": intent.tool, "args": arguments, "id": "example"}])


def as_phrasing(call: Mapping[str, Any], tool: Tool, reading: ParsedText) -> ToolCall | None:
    """Strips a confirmed call of what the same words will supply again. None if they cannot."""
    named = [str(ref) for ref in reading.elements]
    fixed = {}
    for name, value in call["args"].items():
        slot = slots(tool).get(name)
        if slot == "element" and value in named:
            fixed[name] = f"${named.index(value) + 1}"
        elif slot in ("element", "elements") and named:
            if value != named:
                return None
        elif slot == "figure":
            if value is not None and value not in figures_for(tool, name, reading):
                return None
        else:
            fixed[name] = value
    return ToolCall(name=call["name"], args=fixed)


def _argument_schemas(tool: Tool, intent: Intent, request: OperatorRequest) -> dict[str, Any]:
    """Returns the arguments' schemas. A what-if changes what is supposed, and watches the rest."""
    watch = next((name for name, slot in slots(tool).items() if slot == "watched"), None)
    supposed = request.reading.supposition
    if not watch or supposed is request.reading:
        return _narrow(tool, intent, request.reading, request.elements)
    others = [str(ref) for ref in request.elements if ref not in supposed.elements]
    return _narrow(tool, intent, supposed, supposed.elements) | {watch: {"enum": [others]}}


def _narrow(tool: Tool, intent: Intent, reading: ParsedText, named: list[Ref]) -> dict[str, Any]:
    """Cuts each argument's schema down to what the request offers for it, if anything."""
    fixed, figures, elements = json.loads(intent.fixed), reading.figures, [*map(str, named)]
    whole = tool.arguments.model_json_schema()["properties"]
    narrowed: dict[str, Any] = {}
    for name, slot in slots(tool).items():
        required = tool.arguments.model_fields[name].is_required()
        offers: list[Any] = []
        if slot == "unit" and (units := [figure.unit for figure in figures if figure.unit]):
            offers = list(units)
        elif name in fixed:
            place = int(fixed[name][1:]) if str(fixed[name]).startswith("$") else 0
            offers = elements[place - 1 : place] if place else [fixed[name]]
        elif slot in ("element", "elements") and (required or reading.elements):
            offers = [*elements] if slot == "element" else [elements] * bool(elements)
        elif slot == "figure" and ("query" not in slots(tool).values()):
            ids = [] if tool.is_built_in else [ref.index for ref in reading.elements]
            values = figures_for(tool, name, reading)
            offers = [int(value) if value.is_integer() else value for value in values] + ids
        elif slot == "query":
            offers = [reading.text]
        elif slot == "other" and required:
            narrowed[name] = whole[name]
        if offers:
            narrowed[name] = {"enum": offers}
    return narrowed
