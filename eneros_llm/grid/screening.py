"""Screens pandapower JSON, whose own reader imports and calls whatever a file names."""

import json
import logging
from typing import Any

from eneros_llm.domain import InputError

log = logging.getLogger(__name__)

_NET = ("pandapower.auxiliary", "pandapowerNet")
_TABLES = {
    ("pandas", "DataFrame"),
    ("pandas", "Series"),
    ("pandas.core.frame", "DataFrame"),
    ("pandas.core.series", "Series"),
}
_NUMBERS = ("array", "bool", "bool_", "float32", "float64", "int32", "int64", "uint32", "uint64")
_PLAIN = {("numpy", name) for name in _NUMBERS} | {
    ("builtins", name) for name in ("complex", "frozenset", "set", "tuple")
}
# Any other key would reach pandas.read_json as an argument.
_KEYS = {"_module", "_class", "_object", "dtype", "orient", "typ", "is_multiindex"}
_KEYS |= {"is_multicolumn", "index_name", "index_names", "column_name", "column_names"}
# These tables hold Python objects, which a plain power flow never runs.
OBJECT_TABLES = (
    "controller",
    "protection",
    "output_writer",
    "characteristic",
    "q_capability_characteristic",
    "trafo_characteristic_spline",
    "shunt_characteristic_spline",
)


def screen(text: str) -> str:
    """The same grid with nothing but tables and plain values in it."""
    document = json.loads(text)
    if not isinstance(document, dict) or not ("bus" in document or _kind(document) == _NET):
        raise InputError("it holds no pandapower network. Write it with pandapower.to_json")
    return json.dumps(_screened(document) if "_class" in document else _net(document))


def _kind(node: dict[str, Any]) -> tuple[str, str]:
    return str(node.get("_module")), str(node.get("_class"))


def _screened(node: Any) -> Any:
    if isinstance(node, list):
        return [_screened(item) if isinstance(item, list | dict) else item for item in node]
    if not isinstance(node, dict):
        return node
    if "_module" in node and "_class" in node:
        kind = _kind(node)
        if kind not in {_NET, *_TABLES, *_PLAIN} or not node.keys() <= _KEYS:
            raise InputError(
                f"it asks for the Python object {'.'.join(kind)!r:.80}, and only tables and "
                "numbers are read. Remove that object and save the grid again"
            )
        if kind not in _PLAIN:
            # A table's text must itself be JSON: pandas would take any other as a file to read.
            body = node["_object"]
            inner = json.loads(body) if isinstance(body, str) else body
            inner = _net(inner) if kind == _NET else _screened(inner)
            rest = _screened({key: node[key] for key in node.keys() - {"_object", "_class"}})
            body = json.dumps(inner) if isinstance(body, str) else inner
            return {**rest, "_class": kind[1], "_object": body}
    return {key: _screened(value) for key, value in node.items()}


def _net(tables: dict[str, Any]) -> Any:
    for name in OBJECT_TABLES:
        if "_class" in str(tables.get(name, {}).get("_object", "")):
            log.warning("The grid's %s table holds Python objects, and was left out.", name)
    return _screened({name: table for name, table in tables.items() if name not in OBJECT_TABLES})
