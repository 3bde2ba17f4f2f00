"""Which of a tool's arguments name elements, and which are figures."""

from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

from eneros_llm.domain import Ref
from eneros_llm.tools import Tool

Slot = Literal["element", "elements", "watched", "figure", "unit", "query", "other"]


def slots(tool: Tool) -> dict[str, Slot]:
    return {
        name: _slot(name, field.annotation) for name, field in tool.arguments.model_fields.items()
    }


def elements_in(value: Any) -> Iterator[Ref]:
    """Yields every element in parsed arguments or in a result, however deep."""
    if isinstance(value, Ref):
        yield value
    elif isinstance(value, list | tuple | set | frozenset):
        for item in value:
            yield from elements_in(item)
    elif isinstance(value, dict) or hasattr(type(value), "model_fields"):
        fields = dict(value)
        if isinstance(fields.get("element"), str) and isinstance(fields.get("index"), int):
            yield Ref(fields["element"], fields["index"])
        yield from elements_in(list(fields.values()))


def _slot(name: str, annotation: Any) -> Slot:
    types = set(_leaf_types(annotation)) - {type(None)}
    if Ref in types and name == "watch":
        return "watched"
    if Ref in types:
        return "elements" if types & {list, tuple} else "element"
    if types and types <= {int, float}:
        return "figure"
    if name == "unit" and Literal in types:
        return "unit"
    return "query" if name == "query" and types == {str} else "other"


def _leaf_types(annotation: Any) -> Iterator[Any]:
    origin = get_origin(annotation)
    if origin in (list, tuple, Literal):
        yield origin
    if origin is None and isinstance(annotation, type):
        yield annotation
    for argument in get_args(annotation):
        yield from _leaf_types(argument)
