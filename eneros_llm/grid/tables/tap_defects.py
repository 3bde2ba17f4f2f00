"""Says why a transformer's tap changer has no effect, where the file describes it incompletely."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandapower as pp
import pandas as pd

from eneros_llm.domain import Ref
from eneros_llm.grid.tables.columns import CHANGERS, TERMINALS, numbers
from eneros_llm.grid.tables.findings import Finding, Severity, cell_text, note_correction, remark
from eneros_llm.grid.tables.schema import CHOICES
from eneros_llm.i18n import Text, joined, listed

_COLUMNS = re.compile("tap2?_|id_characteristic_table")
_MOST_POSITIONS = 1000


class _Defect(NamedTuple):
    problem: str
    mend: str
    severity: Severity = "warning"


def tap_defect(net: pp.pandapowerNet, trafo: Ref, position: float | None = None) -> str | None:
    """Says why moving a tap, to this position or else to any, would not have its effect.

    The reason is a sentence that lacks only the transformer as its subject. It is None for a tap
    changer that works.
    """
    cells = _filled_cells(net[trafo.element].loc[trafo.index].to_dict())
    if "tap_pos" not in cells and not _is_described(cells, "tap"):
        return Text("has no tap changer")
    positions = _positions(cells, "tap") if position is None else [position]
    defect = _defect(net, trafo.element, cells, "tap", positions)
    return joined((defect.problem, defect.mend), ". ") if defect else None


def tap_findings(net: pp.pandapowerNet) -> Iterator[Finding]:
    """Yields a finding for each tap changer that the file describes and that does not work.

    It is an error if the changer has a type and a step, and its present ratio cannot be told.
    """
    for name in ("trafo", "trafo3w"):
        for row, record in net[name].filter(regex=_COLUMNS.pattern).to_dict("index").items():
            cells = _filled_cells(record)
            for tap in (tap for tap in CHANGERS if _is_described(cells, tap)):
                if defect := _defect(net, name, cells, tap, _positions(cells, tap)):
                    yield Finding(check="taps", table=name, row=row, **defect._asdict())


def fill_neutral_taps(net: pp.pandapowerNet) -> None:
    """Fills in a blank neutral position where the range is as long on each side of 0."""
    for name, tap in product(("trafo", "trafo3w"), CHANGERS):
        table, column = net.get(name, pd.DataFrame()), f"{tap}_neutral"
        low, high, neutral = (numbers(table, f"{tap}_{c}") for c in ("min", "max", "neutral"))
        if (blank := np.isnan(neutral) & (high > 0) & (low == -high)).any():
            table[column] = np.where(blank, 0, neutral)
            problem = Text(
                "has no {column}, which is taken as 0, the middle of its range", column=column
            )
            mend = Text("Give the position at which it has its rated ratio")
            remark(net, "taps", name, problem, mend, table.index[blank])
            reading = Text("is solved with {column} = 0", column=column)
            note_correction(net, name, table.index[blank], reading)


def _filled_cells(cells: Mapping[Any, Any]) -> dict[str, Any]:
    """The cells that are not blank. A side or a type that is none of the choices is a blank."""
    return {
        column: cell
        for column, cell in cells.items()
        if _COLUMNS.match(str(column)) and pd.notna(cell) is True
        if column not in CHOICES or cell in CHOICES[column]
    }


def _is_described(cells: Mapping[str, Any], tap: str) -> bool:
    """Whether the file means the transformer to have this tap changer."""
    low, high = cells.get(f"{tap}_min"), cells.get(f"{tap}_max")
    position, neutral = cells.get(f"{tap}_pos"), cells.get(f"{tap}_neutral")
    steps = cells.get(f"{tap}_step_percent") or cells.get(f"{tap}_step_degree")
    if position is None:
        return bool(steps) and None not in (low, high) and low != high
    return bool(steps) or _is_tabled(cells, tap) or neutral not in (None, position) or low != high


def _may_be_off_neutral(cells: Mapping[str, Any], tap: str) -> bool:
    steps = cells.get(f"{tap}_step_percent") or cells.get(f"{tap}_step_degree")
    works = bool(steps) and f"{tap}_changer_type" in cells
    return works and cells[f"{tap}_pos"] != cells.get(f"{tap}_neutral")


def _is_tabled(cells: Mapping[str, Any], tap: str) -> bool:
    return tap == "tap" and bool(cells.get("tap_dependency_table"))


def _positions(cells: Mapping[str, Any], tap: str) -> list[float]:
    """The filed position, and those of the range if it is a real one."""
    position = cells.get(f"{tap}_pos", 0)
    low, high = (cells.get(f"{tap}_{end}", position) for end in ("min", "max"))
    span = range(int(low), int(high) + 1) if 0 <= high - low < _MOST_POSITIONS else ()
    return [position, *span]


def _defect(
    net: pp.pandapowerNet, name: str, cells: Mapping[str, Any], tap: str, positions: Iterable[float]
) -> _Defect | None:
    def idle(column: str, mend: str) -> _Defect:
        has = cell_text(column, cells.get(column))
        if column in (f"{tap}_side", f"{tap}_neutral") and _may_be_off_neutral(cells, tap):
            return _Defect(Text("{has}, so its ratio is not known", has=has), mend, "error")
        return _Defect(Text("{has}, so its tap position has no effect", has=has), mend)

    kind, sides = cells.get(f"{tap}_changer_type"), [end[:2] for end in TERMINALS[name]]
    if (name, tap) == ("trafo3w", "tap2"):
        problem = Text("has a second tap changer, which a three-winding transformer cannot have")
        return _Defect(problem, Text("Put the effect of both into trafo_characteristic_table"))
    if f"{tap}_pos" not in cells:
        problem = Text("has no {tap}_pos, so it is solved at neutral", tap=tap)
        return _Defect(problem, Text("Give its present position"))
    if cells.get(f"{tap}_side") not in sides:
        mend = Text("Give the winding that has the taps: {sides}", sides=listed(sides))
        return idle(f"{tap}_side", mend)
    if _is_tabled(cells, tap):
        return _characteristic_defect(net, cells.get("id_characteristic_table"), positions)
    if kind is None:
        return idle(f"{tap}_changer_type", Text("Set it, usually to Ratio"))
    if kind == "Tabular":
        mend = Text(
            "Set tap_dependency_table to true, and give it rows in trafo_characteristic_table"
        )
        mend = mend if tap == "tap" else Text("Set it to Ratio or Ideal")
        return idle(f"{tap}_changer_type", mend)
    if f"{tap}_neutral" not in cells:
        return idle(f"{tap}_neutral", Text("Give the position at which it has its rated ratio"))
    if not cells.get(f"{tap}_step_percent"):
        if kind != "Ideal":
            return idle(f"{tap}_step_percent", Text("Give the voltage that each step adds"))
        if not cells.get(f"{tap}_step_degree"):
            return idle(f"{tap}_step_degree", Text("Give the angle that each step adds"))
    return None


def _characteristic_defect(
    net: pp.pandapowerNet, id: float | None, positions: Iterable[float]
) -> _Defect | None:
    if id is None:
        problem = Text("has tap_dependency_table set, and no id_characteristic_table")
        return _Defect(problem, Text("Give the id of its rows in trafo_characteristic_table"))
    table = net.get("trafo_characteristic_table", pd.DataFrame())
    rows = table[numbers(table, "id_characteristic") == id]
    steps = set(numbers(rows, "step").tolist())
    if absent := [f"{at:g}" for at in dict.fromkeys(positions) if at not in steps]:
        at = listed(absent, 3)
        problem = Text("has no row in trafo_characteristic_table for tap_pos = {at}", at=at)
        return _Defect(problem, Text("Add one for each position"))
    if len(rows) > 1 and (rows.filter(regex="^(voltage_ratio|angle_deg|vk)").nunique() < 2).all():
        problem = Text(
            "has equal rows in trafo_characteristic_table, so its tap position has no effect"
        )
        return _Defect(problem, Text("Give each step its own voltage_ratio or angle_deg"))
    return None
