"""Keeps the files that a remote caller's input names inside the site's data folder."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
from functools import lru_cache
from pathlib import Path, PurePath
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from eneros_llm.concurrency import allowed_folder
from eneros_llm.domain import InputError, validated

Schema = Mapping[str, Any]

_PATH_FORMATS = ("path", "file-path", "directory-path")


def confine_paths(model: type[BaseModel], given: Mapping[str, Any], what: str) -> Mapping[str, Any]:
    """Returns the input for `model`, with each path in it resolved inside the open folder.

    They are found by the model's schema, since a validator may itself look at the file.
    """
    if not (folder := allowed_folder.get()):
        return given
    folder, schema = Path(os.path.realpath(folder)), _schema(model)

    def placed(value: Any, schemas: list[Schema]) -> Any:
        forms = [form for each in schemas for form in _alternatives(each, schema)]
        if isinstance(value, Mapping):
            names = [form["propertyNames"] for form in forms if "propertyNames" in form]
            return {
                placed(k, names): placed(v, _member_schemas(forms, k)) for k, v in value.items()
            }
        if type(value) in (list, tuple):
            return [placed(item, _member_schemas(forms, n)) for n, item in enumerate(value)]
        is_path = any(form.get("format") in _PATH_FORMATS for form in forms)
        if is_path and isinstance(value, str | os.PathLike) and not _is_literal(value, forms):
            return str(_resolve_inside(folder, folder / value, value, what))
        return value

    data: Mapping[str, Any] = placed(given, [schema])
    # What the schema does not show: a second alias, or a validator that makes paths of its own.
    for path in _paths_in(validated(model, data, what)):
        _resolve_inside(folder, path, path, what)
    return data


def _resolve_inside(folder: Path, path: PurePath, said: object, what: str) -> Path:
    try:
        if (real := Path(os.path.realpath(path))).is_relative_to(folder):
            return real
    except (OSError, ValueError, RecursionError):
        pass
    raise InputError(
        "{what}: {path!r:.80} is outside the site's data folder. Put the file in that "
        "folder, which is [data] folder in eneros.toml, and name it from there.",
        what=what,
        path=str(said),
    )


class _LenientJsonSchema(GenerateJsonSchema):
    def handle_invalid_for_json_schema(self, *_: Any, **__: Any) -> dict[str, Any]:
        return {}


@lru_cache(256)
def _schema(model: type[BaseModel]) -> Schema:
    return model.model_json_schema(schema_generator=_LenientJsonSchema)


def _alternatives(schema: Any, root: Schema) -> Iterator[Schema]:
    """Yields the schema of each shape that a value may take."""
    if isinstance(schema, Mapping):
        yield schema
        if "$ref" in schema:
            yield from _alternatives(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
        for key in ("anyOf", "oneOf", "allOf"):
            for branch in schema.get(key, ()):
                yield from _alternatives(branch, root)


def _member_schemas(forms: list[Schema], key: Any) -> list[Any]:
    """Returns the schemas of one member of an object or a list."""
    if isinstance(key, int):
        return [dict(enumerate(f.get("prefixItems", ()))).get(key, f.get("items")) for f in forms]
    return [f.get("properties", {}).get(key, f.get("additionalProperties")) for f in forms]


def _is_literal(value: Any, forms: list[Schema]) -> bool:
    """Tells whether the value is a word in place of a path, as in `Path | Literal["auto"]`."""
    return any(value in form.get("enum", [form.get("const")]) for form in forms)


def _paths_in(value: Any) -> Iterator[PurePath]:
    """Yields every path in the value, but for defaults, which are the site's own."""
    members: Any = ()
    if isinstance(value, PurePath):
        yield value
    elif isinstance(value, BaseModel):
        members = [member for name, member in value if name in value.model_fields_set]
    elif isinstance(value, Mapping):
        members = value.items()
    elif isinstance(value, list | tuple | set | frozenset):
        members = value
    elif is_dataclass(value):
        members = [getattr(value, name) for name in value.__dataclass_fields__]
    for member in members:
        yield from _paths_in(member)
