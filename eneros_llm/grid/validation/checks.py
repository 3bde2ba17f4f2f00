"""Doubts about a grid that can be read: islands, units, missing limits, violations."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import get_args

import numpy as np
import pandapower as pp

from eneros_llm.domain import InputError, Ref
from eneros_llm.grid.io.loading import GridSource, load_grid
from eneros_llm.grid.model.limits import (
    DEFAULT_BAND_PU,
    DEFAULT_LOADING_PERCENT,
    QUANTITIES,
    UNSET_BAND_PU,
)
from eneros_llm.grid.model.network import Network
from eneros_llm.grid.model.snapshot import Snapshot
from eneros_llm.grid.tables.columns import ELEMENTS, numbers
from eneros_llm.grid.tables.findings import Finding, Severity, finding, flagged, remarks, summarise
from eneros_llm.grid.tables.integrity import structural_errors
from eneros_llm.grid.tables.schema import COSTS
from eneros_llm.grid.tables.tap_defects import tap_findings
from eneros_llm.grid.validation.plausibility import implausible_values
from eneros_llm.i18n import Text, counted, joined, term

_AGREEMENT_PU = 0.01


def check_grid(source: "GridSource | Network") -> list[Finding]:
    """The errors in a grid and, if its tables are sound, its warnings and then its notes."""
    if not isinstance(source, Network):
        net = load_grid(source)
        if errors := list(structural_errors(net)):
            return errors
        source = Network(net)
    grid = Snapshot.of(source)
    checks = (*_FILE_CHECKS, _check_start, _unrated, _default_limits, _solver_options)
    found = chain.from_iterable(check(grid) for check in checks)
    return sorted(found, key=lambda each: get_args(Severity).index(each.severity))


def require_represented(net: pp.pandapowerNet) -> None:
    """Refuse a new site on a grid of which something that bears on its flows is not known.

    A site that already has a record on such a grid still opens, and warns of it.
    """
    found = chain(remarks(net), tap_findings(net))
    if errors := summarise(each for each in found if each.severity == "error"):
        raise InputError("The grid's {errors}", errors=joined(errors))


def short_check(grid: Snapshot) -> list[str]:
    """A line for each kind of warning. It solves only the snapshot, and only if nothing has moved.

    That there is no solution is left to the caller, who knows it of a grid that has moved too.
    """
    checks = _FILE_CHECKS if grid.values or grid.flow.failure else (*_FILE_CHECKS, _check_start)
    return summarise(each for check in checks for each in check(grid) if each.severity != "note")


def _check_islands(grid: Snapshot) -> Iterator[Finding]:
    network = grid.network
    buses, seen = network.filed.bus, set(network.normal.live)
    drawn = dict(zip(network.bus_row, network.bus_demand_mw.tolist(), strict=True))
    for index in buses.index[buses.in_service]:
        if (bus := Ref("bus", index)) not in seen:
            seen.update(island := network.normal.connected([bus]))
            demands = [drawn[node] for node in island if node in drawn]
            problem = counted(
                len(demands),
                "is in an island with no infeed ({count} bus, {mw:g} MW)",
                "is in an island with no infeed ({count} buses, {mw:g} MW)",
                mw=sum(demands),
            )
            mend = Text("Connect it, give it a slack, or take it out of service")
            yield finding("warning" if any(demands) else "note", "islands", bus, problem, mend)


def _stray_costs(grid: Snapshot) -> Iterator[Finding]:
    net = grid.network.filed
    for name in (name for name in COSTS if len(net[name])):
        costs = net[name] if net[name].index.dtype.kind == "i" else net[name].reset_index(drop=True)
        for table, own in costs.groupby(costs.et.astype(str)):
            astray = ~own.element.isin(net[table].index if table in ELEMENTS else [])
            mend = Text("No such {table:.20} exists: correct it, or remove the cost", table=table)
            yield from flagged("warning", "dangling references", name, own.element, astray, mend)


_FILE_CHECKS: tuple[Callable[[Snapshot], Iterator[Finding]], ...] = (
    lambda grid: iter(remarks(grid.network.filed)),
    lambda grid: implausible_values(grid.network.filed, lambda: grid.flow.converged),
    _check_islands,
    lambda grid: tap_findings(grid.network.filed),
    _stray_costs,
)


def _check_start(grid: Snapshot) -> Iterator[Finding]:
    if grid.flow.failure:
        mend = Text(
            "Check the units and the setpoints. Only a change that mends it can pass the gate"
        )
        yield finding("warning", "solution", Text("As filed,"), grid.flow.failure, mend)
        return
    limits, readings = grid.network.limits, grid.flow.readings
    for row in limits.worst_first(limits.excess(readings, limits.lower, limits.upper)):
        (where, column), limit = limits.rows[row], limits.describe(row, readings[row]).limit
        _, name, unit, _, decimals = QUANTITIES[column]
        problem = Text(
            "{name} is {value} {unit}, {side} its limit of {limit:g} {unit} at the start",
            name=name,
            value=f"{readings[row]:.{decimals}f}",
            unit=unit,
            side=term("limit", "above") if readings[row] > limit else term("limit", "below"),
            limit=limit,
        )
        mend = Text("Correct the limit or the setpoints; until then it may get no worse")
        yield finding("warning", "violations", where, problem, mend)
    buses = grid.network.filed.bus
    ours, theirs = readings[limits.blocks["bus", "vm_pu"]], numbers(buses, "solved_vm_pu")
    apart = np.where(theirs > 0, np.abs(ours - theirs), 0)
    for row in sorted(np.flatnonzero(apart > _AGREEMENT_PU).tolist(), key=lambda row: -apart[row]):
        bus, a, b = Ref("bus", buses.index[row]), ours[row], theirs[row]
        problem = Text("solves to {a:.4f} pu, and the file's own solution has {b:.4f}", a=a, b=b)
        mend = Text("Look for regulation, or equipment, that is not modelled here")
        yield finding("warning", "the file's solution", bus, problem, mend)


def _unrated(grid: Snapshot) -> Iterator[Finding]:
    problem = Text("has no rating, so its loading is never checked")
    mends = {"line": Text("Give it max_i_ka"), "impedance": Text("Make it a line or a transformer")}
    for branch in sorted(grid.network.limits.unrated):
        mend = mends.get(branch.element, Text("Give it its sn_mva"))
        if "rating_mva" in grid.network.filed[branch.element]:
            mend = Text("Give it rateA in the case, or rating_mva in an export")
        yield finding("note", "unrated branches", branch, problem, mend)


def _default_limits(grid: Snapshot) -> Iterator[Finding]:
    low, high = DEFAULT_BAND_PU
    defaults = [("bus", "min_vm_pu", low), ("bus", "max_vm_pu", high)]
    for name in ("line", "trafo", "trafo3w"):
        defaults.append((name, "max_loading_percent", DEFAULT_LOADING_PERCENT))
    for name, column, default in defaults:
        given = numbers(table := grid.network.filed[name], column)
        unset = np.isnan(given) | (np.isin(given, UNSET_BAND_PU) & (name == "bus"))
        problem = Text("has no {column}, so {default:g} applies", column=column, default=default)
        whole = len(table) and unset.all()
        for where in [name] if whole else [Ref(name, index) for index in table.index[unset]]:
            yield finding("note", "default limits", where, problem, Text("Give it one"))


def _solver_options(grid: Snapshot) -> Iterator[Finding]:
    if grid.network.filed.get("user_pf_options"):
        problem, mend = Text("is ignored: every grid is solved alike"), Text("It can be removed")
        yield finding("note", "solver options", "user_pf_options", problem, mend)
