"""Writes grids and tables for other programs. Text stays text, whatever it starts with."""

import csv
import json
import math
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandapower as pp
import pandas as pd

from eneros_llm.domain import InputError
from eneros_llm.grid.io.files import atomic_write
from eneros_llm.grid.io.formats.pandapower_json import OBJECT_TABLES
from eneros_llm.grid.io.loading import to_text
from eneros_llm.grid.tables.findings import REMARKS

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "＝", "＋", "－", "＠")
_MOST_CHARACTERS, _MOST_ROWS, _LONGEST_TITLE = 32_767, 1_048_575, 31
_PARAMETERS = ("name", "version", "format_version", "f_hz", "sn_mva")


def save_grid(net: pp.pandapowerNet, path: Path) -> None:
    """Write pandapower JSON or Excel, by the file's ending: the whole file or nothing."""
    if (suffix := path.suffix.lower()) not in (".json", ".xlsx"):
        raise InputError("Cannot write {path}: a grid's file ends in .json or .xlsx.", path=path)
    # The remarks were about the file that was read, which this is not.
    net = pp.pandapowerNet({name: table for name, table in net.items() if name != REMARKS})
    with atomic_write(path) as draft:
        if suffix == ".json":
            draft.write_text(to_text(net), encoding="utf-8")
        else:
            _write_workbook(net, draft)


def write_csv(path: Path, columns: Iterable[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Writes UTF-8 with the mark that Excel needs, and an apostrophe before any formula."""
    with (
        atomic_write(path) as draft,
        draft.open("w", encoding="utf-8-sig", errors="replace", newline="") as file,
    ):
        writer, names = csv.writer(file), list(columns)
        writer.writerow(map(_escape_formula, names))
        writer.writerows([_escape_formula(row.get(name)) for name in names] for row in rows)


def _escape_formula(cell: Any) -> Any:
    if isinstance(cell, str) and cell.lstrip(" \n").startswith(_FORMULA_STARTS):
        return f"'{cell}"
    return cell


def _write_workbook(net: pp.pandapowerNet, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    def cell(sheet: Any, value: Any) -> Any:
        if not isinstance(value := _storable(value), str):
            return value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", value))
        text.data_type = "s"
        return text

    sheets = dict(_sheets(net))
    for name, table in sheets.items():
        longest = table.select_dtypes(object).map(lambda value: len(str(value))).to_numpy()
        if len(table) > _MOST_ROWS or longest.max(initial=0) > _MOST_CHARACTERS:
            raise InputError(
                "The table {name} holds more than Excel can. Export to .json.", name=name
            )
    book = Workbook(write_only=True)
    for name, table in sheets.items():
        sheet = book.create_sheet(name)
        sheet.freeze_panes = "B2"
        for row in ([None, *table.columns], *table.itertuples(name=None)):
            sheet.append([cell(sheet, value) for value in row])
    book.save(path)


def _sheets(net: pp.pandapowerNet) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yields the sheets as `pandapower.to_excel` lays them out, so that `from_excel` reads them."""
    tables = {
        name: table
        for name, table in net.items()
        if isinstance(table, pd.DataFrame) and len(table) and name not in OBJECT_TABLES
        if _is_title(name) and not name.startswith("_")
    }
    for name in sorted(tables, key=lambda name: name.startswith("res_")):
        table = tables[name]
        yield name, table.assign(geo=table.geo.map(_geo_text)) if "geo" in table else table
    for kind, types in net.std_types.items():
        if types and _is_title(title := f"{kind}_std_types"):
            yield title, pd.DataFrame(types).T
    for kind, table in net.get("profiles", {}).items():
        if len(table) and _is_title(title := f"{kind}_profiles"):
            yield title, table
    types = [(n, c, str(kind)) for n, table in tables.items() for c, kind in table.dtypes.items()]
    yield "dtypes", pd.DataFrame(types, columns=["element", "column", "dtype"])
    yield "parameters", pd.DataFrame([{name: net[name] for name in _PARAMETERS}])


def _is_title(name: str) -> bool:
    return name.isidentifier() and len(name) <= _LONGEST_TITLE


def _geo_text(geo: Any) -> str | None:
    text = json.dumps(geo) if isinstance(geo, str | dict) else None
    return text if text and len(text) <= _MOST_CHARACTERS else None


def _storable(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, list | tuple | dict | np.ndarray):
        return json.dumps(value, default=lambda part: np.asarray(part).tolist())
    if value is None or value is pd.NA or value is pd.NaT:
        return None
    return value if isinstance(value, int | str) else str(value)
