"""All that the project promises to keep, a line for each item.

What a caller must give stands in one line, and each thing that it may give in a line of its own.
So a new option adds a line, and a new obligation changes one.

`python tests/support/surface.py` adds what is new to tests/surface.txt, and removes nothing.
"""

import asyncio
import json
import re
from pathlib import Path

import typer
from surface_in_python import VALUES, python_lines

import eneros_llm
from eneros_llm import Site, domain
from eneros_llm.cli.program import app
from eneros_llm.config import Settings
from eneros_llm.server.app import create_app
from eneros_llm.server.mcp import McpService
from eneros_llm.server.routes.views import CONSOLE_TAG
from eneros_llm.workflows import built_in_workflows

from grids import ring

PINNED = Path(__file__).parents[1] / "surface.txt"

_UNREACHED_BY_SCHEMAS = "AuditEntry Consulted Hit Judged Operated ReplayReport Reported Stuck"


def surface():
    with Site.open(grid=ring()) as site:
        lines = {*python_lines(), *_commands(), *_routes(), *_mcp(site), *_tools(site), *_keys()}
    lines |= {*_workflows()}
    named = {*_UNREACHED_BY_SCHEMAS.split(), *(VALUES.keys() & eneros_llm.__all__)}
    written = set()
    while unwritten := (named | {line.rpartition(": ")[2] for line in lines}) - written:
        written |= unwritten
        for name in unwritten & VALUES.keys():
            schema = VALUES[name].model_json_schema(mode="serialization")
            lines |= {*_fields(f"value {name}", schema, schema)}
    return lines


def pinned():
    return set(PINNED.read_text("utf-8").splitlines())


def _commands():
    root = typer.main.get_command(app)
    leaves = dict(_leaves("eneros", root))
    shared = set.intersection(*map(_options, leaves.values()))
    yield from (f"command eneros takes {option}" for option in _options(root))
    yield from (f"command (each one) takes {option}" for option in shared)
    for path, command in leaves.items():
        needed = [p.name.upper() for p in command.params if p.required]
        yield " ".join(["command", path, *needed])
        yield from (f"command {path} takes {option}" for option in _options(command) - shared)


def _leaves(path, command):
    if not hasattr(command, "commands"):
        yield path, command
    for name, under in getattr(command, "commands", {}).items():
        yield from _leaves(f"{path} {name}", under)


def _options(command):
    return {
        (word if word.startswith("-") else word.upper()) + f"={p.default}" * bool(p.default)
        for p in command.params
        if not p.required
        for word in (*p.opts, *p.secondary_opts)
    }


def _routes():
    api = create_app(None, None).openapi()
    for url, methods in api["paths"].items():
        for method, route in methods.items():
            if CONSOLE_TAG in route.get("tags", ()):
                continue
            path, body = f"route {method.upper()} {url}", _json(route.get("requestBody", {}))
            yield from _arguments(path, _resolved(body, api), api)
            for p in route.get("parameters", ()):
                if p["in"] != "path":
                    yield f"{path} {'needs' if p['required'] else 'takes'} {p['in']} {p['name']}"
            yield from _fields(f"{path} gives ", _json(route["responses"]["200"]), api)


def _json(part):
    return part.get("content", {}).get("application/json", {}).get("schema", {})


def _mcp(site):
    for tool in asyncio.run(McpService(site, None)._list()).tools:
        if tool.name in site.tools:
            yield f"mcp {tool.name}"
        else:
            yield from _arguments(f"mcp {tool.name}", tool.input_schema, tool.input_schema)


def _tools(site):
    for tool in site.tools:
        given = tool.arguments.model_json_schema()
        yield from _arguments(f"tool {tool.name}", given, given)
        result = tool.result.model_json_schema(mode="serialization")
        yield from _fields(f"tool {tool.name} gives ", result, result)


def _workflows():
    yield from (f"workflow (each one) takes {key}" for key in domain.Scenario.model_fields)
    for flow in built_in_workflows(Settings()):
        given = flow.inputs.model_json_schema()
        yield from _arguments(f"workflow {flow.name}", given, given)


def _keys():
    schema = Settings.model_json_schema()
    for name, section in schema["properties"].items():
        if isinstance(each := section.get("additionalProperties"), dict):
            name, section = f"{name}.NAME", each
        yield from _arguments(f"eneros.toml [{name}]", _resolved(section, schema), schema)


def _arguments(path, schema, root):
    needed = schema.get("required", ())
    yield f"{path}({', '.join(needed)})" if needed else path
    for name, field in schema.get("properties", {}).items():
        if name not in needed:
            default = field.get("default")
            yield f"{path} takes {name}" + f"={json.dumps(default)}" * (default is not None)
        for form in _forms(field):
            choices = _resolved(form, root).get("enum", ())
            yield from (f"{path} takes {name}: {json.dumps(choice)}" for choice in choices)


def _fields(path, schema, root):
    for form in _forms(schema):
        name = re.sub(r".*/|-(In|Out)put$", "", form.get("$ref", ""))
        form = _resolved(form, root)
        own = {key.removesuffix("_zh") for key in form.get("properties", ())}
        fields = VALUES[name].model_fields if name in VALUES else None
        if fields is not None and own == {key for key, of in fields.items() if not of.exclude}:
            yield f"{path.strip()}: {name}"
            continue
        yield from (f"{path}: {json.dumps(choice)}" for choice in form.get("enum", ()))
        for key, field in form.get("properties", {}).items():
            inner = f"{path}{'' if path.endswith(' ') else '.'}{key}"
            yield inner
            yield from _fields(inner, field, root)


def _forms(schema):
    """Through unions, lists and dicts."""
    inner = [*schema.get("anyOf", ()), schema.get("items"), schema.get("additionalProperties")]
    inner = [each for each in inner if each and isinstance(each, dict)]
    return [form for each in inner for form in _forms(each)] or [schema]


def _resolved(schema, root):
    if "$ref" not in schema:
        return schema
    for key in schema["$ref"].split("/")[1:]:
        root = root[key]
    return root


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in sorted(pinned() | surface())), "utf-8")
