"""pandapower's JSON, screened first: its own reader imports and calls whatever a file names."""

import json
import re
from pathlib import Path
from typing import Any

import pandapower as pp

from eneros_llm.domain import InputError
from eneros_llm.grid.io.files import MAX_NESTING, read_bytes
from eneros_llm.grid.io.formats.building import empty_net, empty_tables_json
from eneros_llm.grid.io.formats.old_pandapower import bring_up_to_date, fix_tap_impedances
from eneros_llm.grid.tables.findings import remark
from eneros_llm.i18n import Text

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
# Any other type could have pandas import a backend, or set aside memory without bound.
_DTYPES = re.compile(
    r"bool(ean)?|([uU]?[iI]nt|[fF]loat)(8|16|32|64)|object|category|string"
    r"|datetime64\[\w{1,2}(, UTC)?\]"
)
_DRAWINGS = ("bus_geodata", "line_geodata")
_CAPABILITIES = ("q_capability_characteristic", "q_capability_curve_characteristic")
# These tables hold Python objects, which a plain power flow never runs.
OBJECT_TABLES = (
    "controller",
    "protection",
    "output_writer",
    "characteristic",
    *_CAPABILITIES,
    "trafo_characteristic_spline",
    "shunt_characteristic_spline",
    "report_container",
)
_ADVICE_IF_DROPPED = {
    "controller": Text(
        "Taps and setpoints stay as filed: set them there, or give the job to an agent"
    ),
    **dict.fromkeys(_CAPABILITIES, Text("Units keep the reactive limits of their filed output")),
}


def read_json_file(path: Path) -> pp.pandapowerNet:
    return read_json(read_bytes(path))


def read_json(text: str | bytes) -> pp.pandapowerNet:
    """The grid, with nothing but tables and plain values in it."""
    screen = _Screen()
    net = pp.from_json_string(screen.passed(text), empty_dict_like_object=empty_net())
    bring_up_to_date(net)
    fix_tap_impedances(net, screen.characteristics)
    for name in screen.left_out:
        remark_on_objects(net, name)
    return net


def remark_on_objects(net: pp.pandapowerNet, name: str) -> None:
    severity: Any = "warning" if name in _ADVICE_IF_DROPPED else "note"
    mend = _ADVICE_IF_DROPPED.get(name, Text("A plain power flow does not need them"))
    problem = Text("table holds Python objects, and was left out")
    remark(net, "dropped controllers", name, problem, mend, severity=severity)


class _Screen:
    def __init__(self) -> None:
        self.left_out: list[str] = []
        self.characteristics: dict[Any, Any] = {}
        """What the file says of each, by id, as plain data."""

    def passed(self, text: str | bytes) -> str:
        document = _parsed(text)
        is_net = isinstance(document, dict) and (
            _kind(document) == _NET or {"bus", "line"} <= document.keys()
        )
        if not is_net:
            raise InputError("it holds no pandapower network. Write it with pandapower.to_json")
        wrapped = "_class" in document
        return json.dumps(self._screened(document, 1) if wrapped else self._net(document, 1))

    def _screened(self, node: Any, depth: int) -> Any:
        if not isinstance(node, list | dict):
            return node
        if depth > MAX_NESTING:
            raise _nesting_error()
        if isinstance(node, list):
            return [self._screened(item, depth + 1) for item in node]
        if "_module" not in node or "_class" not in node:
            return {key: self._screened(value, depth + 1) for key, value in node.items()}
        kind = _kind(node)
        if kind not in {_NET, *_TABLES, *_PLAIN} or not node.keys() <= _KEYS:
            name = ".".join(kind)
            raise InputError(
                "it asks for the Python object {name!r:.80}, and only tables and numbers are "
                "read. Remove that object and save the grid again",
                name=name,
            )
        body = node["_object"]
        rest = {key: self._screened(node[key], depth + 1) for key in node if key != "_object"}
        if kind in _PLAIN:
            return {**rest, "_object": self._screened(body, depth + 1)}
        # A table's text must itself be JSON: pandas would take any other as a file to read.
        inner = _parsed(body) if isinstance(body, str) else body
        if not isinstance(inner, dict):
            raise InputError(
                "it has something that is not a table. Write it with pandapower.to_json"
            )
        if kind == _NET:
            inner = self._net(inner, depth + 1)
        else:
            if kind[1] == "DataFrame" and rest.get("orient") == "split":
                _require_rectangular(inner)
            rest["dtype"] = _safe_types(rest.get("dtype"), inner)
            if isinstance(body, str) and _is_flat(body, inner):
                return {**rest, "_object": body}
            inner = self._screened(inner, depth + 1)
        return {**rest, "_object": json.dumps(inner) if isinstance(body, str) else inner}

    def _net(self, tables: dict[str, Any], depth: int) -> Any:
        if "bus" not in tables:
            raise InputError("it has no bus table. Write it with pandapower.to_json")
        kept = {}
        for name, table in tables.items():
            if name in OBJECT_TABLES:
                if str(table).count("_class") > 1:
                    self.left_out.append(name)
                    if name == "characteristic":
                        self.characteristics = _last_column(table)
            elif not (name.startswith("_") or _is_empty_table(name, table)):
                try:
                    kept[name] = self._screened(table, depth + 1)
                except InputError as error:
                    if name not in _DRAWINGS:
                        raise InputError(
                            "under {name:.40}, {error}", name=name, error=error
                        ) from None
                    self.left_out.append(name)
        return kept


def _parsed(text: str | bytes) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise _nesting_error() from None
    except ValueError as error:
        raise InputError(
            "it is not JSON ({error}). Write it with pandapower.to_json", error=error
        ) from None


def _last_column(table: Any) -> dict[Any, Any]:
    split = _parsed(table["_object"])
    return {id: row[-1] for id, row in zip(split["index"], split["data"], strict=True)}


def _is_empty_table(name: str, table: Any) -> bool:
    """Whether a table is empty, as most are. Each would cost pandas as much as a small one."""
    text = str(table.get("_object")) if isinstance(table, dict) else ""
    return text.endswith('"index":[],"data":[]}') and (
        name.startswith("res_") or text == empty_tables_json().get(name)
    )


def _nesting_error() -> InputError:
    return InputError(
        "it is nested more than {most} deep. Remove what is not a table", most=MAX_NESTING
    )


def _kind(node: dict[str, Any]) -> tuple[str, str]:
    return str(node.get("_module")), str(node.get("_class"))


def _is_flat(text: str, table: dict[str, Any]) -> bool:
    """Whether a table's text has no brackets but those of its rows, so nothing hides in it."""
    rows = table.get("data")
    return isinstance(rows, list) and text.count("{") == 1 and text.count("[") <= len(rows) + 3


def _require_rectangular(table: dict[str, Any]) -> None:
    """Refuses a short row, which pandas would fill from the left, and so shift its values."""
    columns, ids, rows = (table.get(part) for part in ("columns", "index", "data"))
    if not (isinstance(columns, list) and isinstance(ids, list) and isinstance(rows, list)):
        raise InputError("it lacks the columns, the index or the data. Save the grid again")
    if len(ids) != len(rows):
        raise InputError("it has {m} ids for {n} rows. Give each row one", m=len(ids), n=len(rows))
    for id, row in zip(ids, rows, strict=True):
        if not isinstance(row, list) or len(row) != len(columns):
            raise InputError(
                "row {id!s:.20} does not fit the {n} columns. Mend it", id=id, n=len(columns)
            )


def _safe_types(declared: Any, table: dict[str, Any]) -> Any:
    """Keeps the declared types, unless pandas would make true of "no" or bus 1 of 1.5."""
    if not isinstance(declared, dict):
        return declared if _DTYPES.fullmatch(str(declared)) else False
    types = {name: t if _DTYPES.fullmatch(str(t)) else "object" for name, t in declared.items()}
    for position, name in enumerate(table.get("columns", ()) if "data" in table else ()):
        kind, cells = types.setdefault(name, "object"), (row[position] for row in table["data"])
        if kind == "bool":
            fits = all(cell in (True, False) for cell in cells)
        elif whole := re.fullmatch(r"(u?)int(\d+)", kind):
            top = 1 << (int(whole[2]) - 1)
            fits = all(type(c) is int and (0 if whole[1] else -top) <= c < top for c in cells)
        else:
            continue
        types[name] = kind if fits else "object"
    return types
