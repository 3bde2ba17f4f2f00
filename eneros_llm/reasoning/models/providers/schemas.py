"""Rewrites tools' names and JSON schemas into forms that providers accept."""

import hashlib
import re
from collections.abc import Iterator
from typing import Any

from langchain_core.utils.json_schema import dereference_refs

Schema = dict[str, Any]

_LONGEST_NAME = 64
_COMBINATORS = ("anyOf", "oneOf", "allOf")


def accepted_name(name: str) -> str:
    """Returns the name if every provider allows it, and otherwise an alias that they all do."""
    if re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_-]*", name) and len(name) <= _LONGEST_NAME:
        return name
    digest = hashlib.sha256(name.encode()).hexdigest()[:8]
    readable = re.sub(r"[^a-zA-Z0-9_]+", "_", name).lstrip("0123456789_") or "tool"
    return f"{readable[: _LONGEST_NAME - len(digest) - 1]}_{digest}"


def as_one_object(schema: Schema) -> Schema:
    """Returns a tool's parameters as one object, since a union is refused at the top level.

    The object admits all that the union did. The tool still validates its own arguments.
    """
    if not schema.keys() & {*_COMBINATORS, "$ref"}:
        return {"type": "object", "properties": {}, **schema}
    whole = inlined(schema)
    forms = {name: [form] for name, form in whole.get("properties", {}).items()}
    required = [*whole.get("required", ())]
    for combinator in _COMBINATORS:
        branches = [as_one_object(branch) for branch in whole.get(combinator, ())]
        for branch in branches:
            for name, form in branch["properties"].items():
                if form not in forms.setdefault(name, []):
                    forms[name].append(form)
        wanted = [branch.get("required", ()) for branch in branches]
        is_needed = any if combinator == "allOf" else all
        required += [name for name in forms if wanted and is_needed(name in w for w in wanted)]
    return {
        "type": "object",
        "properties": {n: own[0] if len(own) == 1 else {"anyOf": own} for n, own in forms.items()},
        "required": [*dict.fromkeys(required)],
    }


def inlined(schema: Schema) -> Schema:
    """Returns a schema with each reference replaced by its definition."""
    return {key: value for key, value in dereference_refs(schema).items() if key != "$defs"}


def subschemas(schema: Any) -> Iterator[Schema]:
    """Yields a schema, and every schema that it holds."""
    if isinstance(schema, dict):
        yield schema
        inner = [schema.get("items"), schema.get("additionalProperties")]
        inner += [each for key in ("properties", "$defs") for each in schema.get(key, {}).values()]
        inner += [each for key in (*_COMBINATORS, "prefixItems") for each in schema.get(key, ())]
        for each in inner:
            yield from subschemas(each)
