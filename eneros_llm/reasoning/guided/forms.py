"""Fills the arguments of a tool that a reading names, from the request's own ids and figures."""

from collections.abc import Mapping
from typing import Any

from eneros_llm.domain import Ref
from eneros_llm.language import ParsedText
from eneros_llm.reasoning.request.measures import figures_for
from eneros_llm.reasoning.request.request import ToolCall
from eneros_llm.reasoning.request.slots import Slot, slots
from eneros_llm.tools import Tool


def argument_schemas(
    tool: Tool, fixed: Mapping[str, Any], reading: ParsedText, named: list[Ref]
) -> dict[str, Any]:
    """Cuts each argument's schema down to what the request offers for it, if anything.

    `fixed` are the arguments that are known already, in which `$1` is the request's first element.
    """
    figures, elements = reading.figures, [*map(str, named)]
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


def missing_slot(tool: Tool, schemas: Mapping[str, Any]) -> Slot | None:
    """Returns what the request would have to add for this call, if anything."""
    required = (name for name, field in tool.arguments.model_fields.items() if field.is_required())
    return next((slots(tool)[name] for name in required if name not in schemas), None)


def function_schema(tool: Tool, schemas: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the tool as a function that takes just these arguments."""
    parameters = {
        "type": "object",
        "properties": schemas,
        "required": [*schemas],
        "$defs": tool.arguments.model_json_schema().get("$defs", {}),
    }
    return {"name": tool.name, "description": tool.headline, "parameters": parameters}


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
