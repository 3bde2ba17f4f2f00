"""Reads telemetry from a CSV file or a workbook, or from a grid's own `measurement` table."""

from collections.abc import Iterator
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any, NamedTuple

import pandapower as pp

from eneros_llm.domain import FLAG_FIELDS, InputError
from eneros_llm.domain.actions import SWITCHING_FIELDS
from eneros_llm.grid.io.files import read_bytes
from eneros_llm.grid.io.formats.cells import (
    CellError,
    decimal_mark,
    folded,
    read_flag,
    read_numbers,
)
from eneros_llm.grid.io.formats.sheet_reader import POSITIONS, snake
from eneros_llm.grid.io.formats.sheets import Row, Sheet, read_csv, read_xlsx
from eneros_llm.grid.tables.columns import TERMINALS
from eneros_llm.grid.timeseries.timestamps import read_stamp, to_days
from eneros_llm.i18n import Text

MAX_TELEMETRY_BYTES = 32 << 20
_ROLES = {
    "element": ("element", "device", "id"),
    "index": ("index",),
    "name": ("quantity", "field"),
    "value": ("value",),
    "std": ("std", "std_dev"),
    "time": ("time", "timestamp", "datetime"),
    "date": ("date",),
}
_FLAGS = (*SWITCHING_FIELDS, *FLAG_FIELDS)
_STATES = (*_FLAGS, "tap_pos", "step", "scaling")
_SETPOINT = "set_"
_TITLE_ROWS = 50
_UNITS = {"p": "mw", "q": "mvar", "i": "ka"}

Rows = list[tuple[str, dict[str, Any]]]


class TelemetryRows(NamedTuple):
    """Rows as `site.observe` takes them, each with the words by which an error names it."""

    states: Rows
    measurements: Rows


def read_telemetry(path: Path, day_first: bool | None, mark: str | None) -> TelemetryRows:
    """Reads a table with a row for each report. `mark` is the decimal mark, if that is stated."""
    if (suffix := path.suffix.lower()) not in (".csv", ".tsv", ".txt", ".xlsx"):
        raise InputError("{path} is no table of telemetry. Save it as .csv or .xlsx.", path=path)
    found = TelemetryRows([], [])
    try:
        data = read_bytes(path, MAX_TELEMETRY_BYTES)
        sheets = read_xlsx(data) if suffix == ".xlsx" else [read_csv(data)]
        tables = [
            (sheet, at)
            for sheet in sheets
            if not sheet.hidden and (at := _header(sheet)) is not None
        ]
        if not tables:
            raise InputError("it has no header with element, quantity and value. Add one")
        for sheet, at in tables:
            for label, row in _rows(sheet, at, day_first, mark):
                (found.states if "field" in row else found.measurements).append((label, row))
    except InputError as error:
        raise InputError("Cannot read {path}: {why}.", path=path, why=error) from None
    return found


def _columns(header: Row) -> dict[str, int]:
    names = [snake(cell) for cell in header.cells]
    return {
        role: at for at, name in enumerate(names) for role, known in _ROLES.items() if name in known
    }


def _header(sheet: Sheet) -> int | None:
    heads = (
        at
        for at, row in enumerate(sheet.rows[:_TITLE_ROWS])
        if {"element", "name", "value"} <= _columns(row).keys()
    )
    return next(heads, None)


def _rows(
    sheet: Sheet, at: int, day_first: bool | None, mark: str | None
) -> Iterator[tuple[str, dict[str, Any]]]:
    header = sheet.rows[at]
    rows = [row for row in sheet.rows[at + 1 :] if row.cells and row.cells != header.cells]
    for position, heading in enumerate(header.cells):
        if (
            heading is not None
            and position not in _columns(header).values()
            and snake(heading)
            in ("unit", "units", *(n for names in _ROLES.values() for n in names))
        ):
            raise InputError(
                "its column {name!r:.40} cannot be used. Give each value in its quantity's own "
                "unit, once, and remove that column",
                name=heading,
            )
    if wider := next((row for row in rows if len(row.cells) > len(header.cells)), None):
        raise InputError(
            "row {number} has more values than the header has names. If its numbers hold commas, "
            "put them in quotes or save the file with semicolons",
            number=wider.number,
        )
    cells = {
        role: [row.cell(position) for row in rows] for role, position in _columns(header).items()
    }
    names = [snake(name) for name in cells["name"]]
    plain = [
        None if name in _FLAGS else cell for name, cell in zip(names, cells["value"], strict=True)
    ]
    stds, usual = cells.get("std", [None] * len(rows)), "." if sheet.separator == "," else None
    elsewhere = mark or decimal_mark([*plain, *stds])
    try:
        values, stds = (read_numbers(each, usual, elsewhere).tolist() for each in (plain, stds))
        times = _times(cells, day_first)
    except CellError as error:
        raise error.located(
            Text("in row {row}", row=rows[error.position].number), Text("a cell")
        ) from None
    for n, (row, name) in enumerate(zip(rows, names, strict=True)):
        element, flag = str(cells["element"][n]), cells["value"][n]
        if "index" in cells and cells["index"][n] is not None:
            element += f":{cells['index'][n]}"
        given = {"element": _as_id(element), "value": values[n], "time": times[n]}
        if name in _FLAGS:
            known = POSITIONS.get(folded(flag)) if name == "closed" else None
            given["value"] = next((v for v in (known, read_flag(flag)) if v is not None), flag)
        if name in _STATES or name.startswith(_SETPOINT):
            given["field"] = name.removeprefix(_SETPOINT)
        else:
            given |= {"quantity": name, "std": None if stds[n] != stds[n] else stds[n]}
        yield Text("Row {number}", number=row.number), given


def _as_id(element: str) -> str:
    return element if ":" in element else ":".join(element.rsplit(maxsplit=1))


def _times(cells: dict[str, list[Any]], day_first: bool | None) -> list[datetime | None]:
    """Reads the rows' times. In a file that has times, every row needs one."""
    columns = [cells[role] for role in ("date", "time") if role in cells]
    if not any(cell is not None for column in columns for cell in column):
        return [None] * len(cells["value"])
    days, rest = [], []
    for position, own in enumerate(zip(*columns, strict=True)):
        first, last = read_stamp(own[0]), read_stamp(own[-1])
        if not (first and last) or first.day is None or last.seconds is None:
            raise CellError(
                position, own[-1], "Give a date and a time, such as 2024-01-31 23:45:10"
            )
        days.append(first.day)
        rest.append(last)
    return [
        (datetime(1970, 1, 1) + timedelta(days=day, seconds=stamp.seconds or 0)).replace(
            tzinfo=None if stamp.offset is None else timezone(timedelta(seconds=stamp.offset))
        )
        for day, stamp in zip(to_days(days, columns[0], day_first), rest, strict=True)
    ]


def filed_measurements(net: pp.pandapowerNet) -> Rows:
    """Gives the rows of pandapower's `measurement` table. Angles are left out."""
    rows: Rows = []
    for row in net.measurement.itertuples() if "measurement" in net else ():
        kind, table, side = row.measurement_type, row.element_type, row.side
        if kind in ("va", "ia"):
            continue
        ends = [end.removesuffix("_bus") for end in TERMINALS.get(table, ())]
        if (
            ends and side not in ends and row.element in net[table].index
        ):  # it may be given as a bus
            side = next((e for e in ends if net[table].at[row.element, f"{e}_bus"] == side), side)
        parts = (kind, side, _UNITS.get(kind)) if ends else (kind, _UNITS.get(kind))
        quantity = "vm_pu" if kind == "v" else "_".join(map(str, parts))
        given = {"element": f"{table}:{row.element}", "quantity": quantity, "value": row.value}
        rows.append(
            (f"measurement:{row.Index}", given | {"std": row.std_dev if row.std_dev > 0 else None})
        )
    return rows
