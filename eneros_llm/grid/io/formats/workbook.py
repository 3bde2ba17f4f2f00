"""A grid from a workbook laid out as `pandapower.to_excel` does it, and then edited by hand.

pandapower's own reader takes any word for true, and decodes cells into Python objects.
"""

import json
import re
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import pandapower as pp
import pandas as pd

from eneros_llm.domain import InputError
from eneros_llm.grid.io.files import read_bytes
from eneros_llm.grid.io.formats.building import NEUTRAL, empty_net, with_all_columns
from eneros_llm.grid.io.formats.cells import folded, is_number
from eneros_llm.grid.io.formats.old_pandapower import bring_up_to_date, fix_tap_impedances
from eneros_llm.grid.io.formats.pandapower_json import OBJECT_TABLES, remark_on_objects
from eneros_llm.grid.io.formats.sheet_reader import SheetReader, snake
from eneros_llm.grid.io.formats.sheets import Sheet, read_xlsx
from eneros_llm.grid.tables.findings import remark
from eneros_llm.grid.tables.schema import NEEDED, TABLES, columns_of
from eneros_llm.i18n import Text

_PARAMETERS = ("name", "f_hz", "sn_mva", "sn_kva", "version", "format_version")
_SIDE_TABLES = re.compile(
    r"\w+_(characteristic|curve)_table|\w+_dc|vsc\w*|measurement|group|substation|loadcases"
    r"|(polynomial|piecewise_linear)_cost"
)
_UNUSED = re.compile(r"res_\w+|dtypes|user_pf_options|parameters|line_geodata")
_STATES = ("in_service", "closed")


def read_workbook(path: Path) -> pp.pandapowerNet:
    sheets = _by_name(read_xlsx(read_bytes(path)))
    if "bus" not in sheets:
        raise InputError(
            "it has no sheet called bus. `eneros export grid.xlsx --grid case9` shows the layout"
        )
    net, empty = empty_net(), empty_net()
    _read_parameters(net, sheets.get("parameters"))
    declared = _declared_types(sheets.get("dtypes"))
    for name, sheet in sheets.items():
        reader = SheetReader(sheet, name, declared.get(name, {}))
        if name in TABLES or _SIDE_TABLES.fullmatch(name):
            net[name] = reader.table()
        elif name.endswith("_profiles"):
            net.setdefault("profiles", {})[name.removesuffix("_profiles")] = reader.table()
        elif name.endswith("_std_types"):
            types = net.std_types.setdefault(name.removesuffix("_std_types"), {})
            types |= {key: row.dropna().to_dict() for key, row in reader.table().iterrows()}
        elif name in OBJECT_TABLES:
            if len(sheet.rows) > 1:
                remark_on_objects(net, name)
        elif name != "bus_geodata" and not _UNUSED.fullmatch(name):
            _skip_sheet(net, sheet, name, sheets)
    bring_up_to_date(net)
    for name in TABLES:
        net[name] = _with_defaults(net[name], name, empty[name]) if len(net[name]) else empty[name]
    curves = sheets["characteristic"].rows if "characteristic" in sheets else []
    fix_tap_impedances(net, {row.cells[0]: row.cells[-1] for row in curves})
    if "bus_geodata" in sheets:
        _place_buses(net, SheetReader(sheets["bus_geodata"], "bus_geodata", {}))
    return net


def _by_name(sheets: list[Sheet]) -> dict[str, Sheet]:
    named: dict[str, Sheet] = {}
    for sheet in (sheet for sheet in sheets if sheet.rows):
        if named.setdefault(name := snake(sheet.name), sheet) is not sheet:
            raise InputError("two of its sheets stand for the table {name}. Remove one", name=name)
    return named


def _read_parameters(net: pp.pandapowerNet, sheet: Sheet | None) -> None:
    """Reads parameters from a row under their names or, in older workbooks, from beside them."""
    given: dict[str, Any] = {}
    for row, below in zip(rows := sheet.rows if sheet else [], [*rows[1:], None], strict=False):
        names = {n: snake(cell) for n, cell in enumerate(row.cells) if snake(cell) in _PARAMETERS}
        for column, name in names.items():
            across = len(names) > 1 or row.cell(column + 1) is None
            given.setdefault(name, below and below.cell(column) if across else row.cell(column + 1))
    for name, value in given.items():
        if name in ("name", "version", "format_version"):
            net[name] = net[name] if value is None else str(value)
        else:
            net[name] = float(folded(value).replace(",", ".")) if is_number(value) else value
    if given.get("version") is not None and given.get("format_version") is None:
        net.format_version = net.version
    if "f_hz" not in given:
        problem = Text("has no f_hz, so 50 Hz is taken")
        remark(net, "defaults", "parameters", problem, Text("Give it"))


def _declared_types(sheet: Sheet | None) -> dict[str, dict[str, str]]:
    declared: dict[str, dict[str, str]] = {}
    for row in sheet.rows if sheet else ():
        if len(row.cells) >= 3:
            table, column, dtype = map(str, row.cells[-3:])
            declared.setdefault(table, {})[column] = dtype
    return declared


def _skip_sheet(net: pp.pandapowerNet, sheet: Sheet, name: str, sheets: dict[str, Sheet]) -> None:
    """Remarks on a sheet of the user's own, or refuses one that looks like a misnamed table."""
    absent = [table for table in TABLES if table not in sheets]
    if meant := get_close_matches(name, absent, 1, 0.75):
        raise InputError(
            "its sheet {name!r:.40} is not one of pandapower's tables. Call it {meant}, or "
            "something quite different if it is not that table",
            name=sheet.name,
            meant=meant[0],
        )
    holds_elements = any(snake(c).endswith("bus") for row in sheet.rows[:20] for c in row.cells)
    where = Text("sheet {name!r:.40}", name=sheet.name)
    problem = Text("is not one of pandapower's tables, and was left out")
    mend = Text("If it is part of the grid, give it its table's name")
    remark(net, "left out", where, problem, mend, severity="warning" if holds_elements else "note")


def _with_defaults(table: pd.DataFrame, name: str, empty: pd.DataFrame) -> pd.DataFrame:
    """The table with its optional columns added. Refuses one that has a misnamed column."""
    known = columns_of(name)
    absent = [column for column in known if column not in table]
    for column in table.columns.difference(known):
        if (meant := _intended_column(str(column), absent, name)) and table[column].notna().any():
            raise InputError(
                "the sheet {name} has a column {column!r:.40} and none called {meant}. Rename it, "
                "minding the unit",
                name=name,
                column=column,
                meant=meant,
            )
    needed = [c for c in (*_STATES, *NEEDED.get(name, ())) if c in absent and c not in NEUTRAL]
    if needed:
        raise InputError(
            "the sheet {name} has no column {column}. Add it", name=name, column=needed[0]
        )
    if "tap_changer_type" in absent and "tap_pos" in table:
        table = table.assign(tap_changer_type="Ratio")
    return with_all_columns(table, empty)


def _intended_column(column: str, absent: list[str], name: str) -> str | None:
    """Returns the column of which this one is a misspelling, or which it gives in another unit."""
    if re.search(r"\d|_sc_|_e_", column):  # zero sequence, second taps and the like
        return None
    stem = column.rpartition("_")[0]
    telling = (c for c in absent if c.count("_") > 1 or c in NEEDED.get(name, ()))
    same = [c for c in telling if "_" in c and c.rpartition("_")[0] in (stem, column)]
    return next(iter(same or get_close_matches(column, absent, 1, 0.88)), None)


def _place_buses(net: pp.pandapowerNet, reader: SheetReader) -> None:
    with suppress(InputError, KeyError, TypeError, ValueError):  # a drawing changes no result
        places = reader.table()[["x", "y"]].astype(float).dropna()
        points = {
            i: json.dumps({"coordinates": xy, "type": "Point"}) for i, *xy in places.itertuples()
        }
        net.bus["geo"] = [points.get(bus, geo) for bus, geo in net.bus.geo.items()]
