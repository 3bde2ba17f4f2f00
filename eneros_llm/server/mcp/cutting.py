"""Cuts JSON data to a size, keeping its shape, and finds what was cut."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_json

from eneros_llm.reasoning.tool_calls import bounded_json

_MOST_ENTRIES = 50


class _Part(BaseModel):
    summary: str = "cut"
    value: Any


def size_of(value: Any) -> int:
    return len(to_json(value))


def cut_to(data: dict[str, Any], most_bytes: int) -> dict[str, Any]:
    """Shortens the largest fields until the data fits. If that is not enough, it drops them."""
    fields, excess = dict(data), size_of(data) - most_bytes
    for key in sorted(fields, key=lambda key: -size_of(fields[key])):
        if excess <= 0:
            return fields
        fields[key] = _shortened(data[key])
        excess -= size_of(data[key]) - size_of(fields[key])
    for key in sorted(fields, key=lambda key: -size_of({key: fields[key]})):
        if excess <= 0:
            break
        excess -= size_of({key: fields.pop(key)}) - len(",")
    return fields


def parts_cut(whole: Any, shown: Any, path: str) -> Iterator[dict[str, Any]]:
    """Yields each list, object or text that is shown in part, with its JSON Pointer."""
    if isinstance(whole, dict | list | str) and len(shown) < len(whole):
        # An object's missing entries need not be its last, so only a leading run counts as shown.
        gaps = (n for n, key in enumerate(whole) if key not in shown)
        count = next(gaps) if isinstance(whole, dict) else len(shown)
        yield {"path": path, "shown": count, "total": len(whole)}
    if isinstance(whole, dict | list):
        for key in shown if isinstance(whole, dict) else range(len(shown)):
            yield from parts_cut(whole[key], shown[key], pointer_to(path, key))


def pointer_to(path: str, key: str | int) -> str:
    return f"{path}/{str(key).replace('~', '~0').replace('/', '~1')}"


def _shortened(value: Any) -> Any:
    bounded = json.loads(bounded_json(_Part(value=value)))
    if "value" in bounded:
        return _as_far_as(value, bounded["value"])
    if isinstance(value, dict):  # `bounded_json` keeps every entry of an object, or gives up
        return {key: _shortened(item) for key, item in islice(value.items(), _MOST_ENTRIES)}
    return value[:0] if isinstance(value, list | str) else value


def _as_far_as(value: Any, bounded: Any) -> Any:
    """Returns as much of the value as `bounded_json` kept, with no figure rounded.

    The words with which that ends a list are left out, as they would break the list's schema.
    """
    if isinstance(value, dict):
        return {key: _as_far_as(item, bounded[key]) for key, item in value.items()}
    if isinstance(value, list):
        if bounded and str(bounded[-1]).startswith(f"and {len(value) - len(bounded) + 1} more"):
            bounded = bounded[:-1]
        return [*map(_as_far_as, value, bounded)]
    return bounded if isinstance(value, str) else value
