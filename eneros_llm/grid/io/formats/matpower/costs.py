"""`gencost` as pandapower's tables of polynomial and piecewise linear costs."""

from typing import Any

import numpy as np
import pandapower as pp
import pandas as pd

from eneros_llm.domain import InputError
from eneros_llm.grid.io.formats.building import fill_table
from eneros_llm.grid.io.formats.matpower.columns import PIECEWISE, POLYNOMIAL
from eneros_llm.grid.tables.columns import MOST_COST_TERMS, Floats
from eneros_llm.grid.tables.findings import remark
from eneros_llm.i18n import Text

_UNITS = {"p": "mw", "q": "mvar"}


def add_costs(net: pp.pandapowerNet, gencost: Floats, tables: pd.Series) -> None:
    """Adds each generator's costs, by its table in `tables`. A second set of rows prices Mvar."""
    if not gencost.size:
        return
    if len(gencost) not in (len(tables), 2 * len(tables)):
        raise InputError(
            "mpc.gencost has {rows} rows for {units} generators. Give one for each, or two",
            rows=len(gencost),
            units=len(tables),
        )
    units = list(tables.items())
    polynomials: dict[int, dict[str, Any]] = {}
    curves = []
    for number, row in enumerate(gencost):
        second, position = divmod(number, len(units))
        power, (index, table) = "pq"[second], units[position]
        unit = {"element": index, "et": table}
        if not second:
            unit |= {"startup_eur": row[1:2].sum(), "shutdown_eur": row[2:3].sum()}
        values = _values(row, number + 1)
        if row[0] == PIECEWISE:
            curves.append({**unit, "power_type": power, **_curve(values, number + 1)})
        else:
            terms = {_term_column(power, degree): c for degree, c in enumerate(values[::-1])}
            polynomials.setdefault(index, {}).update(unit | terms)
    usual = [_term_column(power, degree) for power in _UNITS for degree in range(3)]
    poly = pd.DataFrame([dict.fromkeys(usual, 0.0) | each for each in polynomials.values()])
    fill_table(net, "poly_cost", poly.index, **poly.fillna(0.0))
    fill_table(net, "pwl_cost", range(len(curves)), **pd.DataFrame(curves))
    higher = poly.filter(regex=r"^c[pq][3-9]_").fillna(0).any(axis=1)
    problem = Text("has terms above the square, in columns that pandapower does not use")
    remark(net, "costs", "poly_cost", problem, Text("Give a piecewise cost"), poly.index[higher])


def _term_column(power: str, degree: int) -> str:
    per = f"_per_{_UNITS[power]}{degree if degree > 1 else ''}" if degree else ""
    return f"c{power}{degree}_eur{per}"


def _values(row: Floats, number: int) -> Floats:
    if len(row) < 4 or row[0] not in (PIECEWISE, POLYNOMIAL):
        raise InputError("row {n} of mpc.gencost has no model. Start it with 1 or 2", n=number)
    count = row[3] * (2 if row[0] == PIECEWISE else 1)
    most = len(row) - 4 if row[0] == PIECEWISE else min(len(row) - 4, MOST_COST_TERMS)
    if not (0 <= count <= most and row[3] % 1 == 0 and np.isfinite(row[: 4 + int(count)]).all()):
        raise InputError(
            "row {n} of mpc.gencost has NCOST = {ncost:g}. Follow it with that many finite "
            "points, or coefficients ({most} at most)",
            n=number,
            ncost=row[3],
            most=MOST_COST_TERMS,
        )
    return row[4 : 4 + int(count)]


def _curve(values: Floats, number: int) -> dict[str, Any]:
    """Returns a cost curve through the origin, and the `offset_eur` that gives the file's."""
    output, cost = values[::2], values[1::2]
    if len(output) < 2 or (np.diff(output) <= 0).any():
        raise InputError(
            "row {n} of mpc.gencost is not a curve. Give two or more points, by rising output",
            n=number,
        )
    slopes = np.diff(cost) / np.diff(output)
    points = np.column_stack([output[:-1], output[1:], slopes]).tolist()
    return {"points": points, "offset_eur": cost[0] - slopes[0] * output[0]}
