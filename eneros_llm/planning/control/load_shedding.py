"""Sheds load by priority when generation is short, and brings it back."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from eneros_llm.config import Settings
from eneros_llm.domain import Change, Ref, Violation
from eneros_llm.grid import Floats, Snapshot
from eneros_llm.i18n import Text
from eneros_llm.planning.control.shedding_controls import unit_levers
from eneros_llm.planning.control.shedding_lp import Balancing, Lever
from eneros_llm.planning.restoration.planner import priority_of
from eneros_llm.rules import Band, Transition, Walk, allowed_band, check_step, confirm_step

_SHARES_TRIED = (1, 0.9, 0.8, 0.7, 0.6, 0.45, 0.3, 0.15)
_MOST_SWITCHED_IN = 200
_POINTS_TRIED = 4
_DIVERGES = Violation(rule="solvable", message=Text("the power flow does not converge"))


@dataclass(frozen=True)
class Rebalanced:
    changes: tuple[Change, ...] = ()
    refused: Violation | None = None
    """What the gate would say of the best plan, if no safe one was found."""


def shortfall_mw(grid: Snapshot) -> float:
    """What the infeeds give beyond their `max_p_mw`. 0 where the power flow has no solution."""
    limits = grid.network.limits
    excess = grid.flow.readings - _infeeds_in_range(grid)[1]
    return float(excess[excess > limits.tolerance].sum())


def sheddable_mw(grid: Snapshot) -> dict[Ref, float]:
    return {ref: mw for ref in _loads(grid) if (mw := grid.demand_mw[ref]) > 0}


def shed_mw(grid: Snapshot) -> dict[Ref, float]:
    """Of `grid.shed`, what could be picked up: on a live bus, and neither tagged nor stuck."""
    return {
        ref: mw for ref, mw in grid.shed.items() if grid.is_live(ref) and ref not in grid.locked
    }


def picked_up(grid: Snapshot, loads: Iterable[Ref]) -> list[Change]:
    """The changes that give these loads all that they lack."""
    return sorted((c for load in loads for c in grid.lacks(load)), key=lambda c: c.is_switching)


def plan_shedding(grid: Snapshot, settings: Settings, mw: float | None = None) -> Rebalanced:
    """Sheds `mw`, or else the least that brings the infeeds within their limits."""
    loads = [
        _load_lever(grid, settings, ref, 0, grid.value(ref, "scaling"))
        for ref in sheddable_mw(grid)
    ]
    if mw is None:
        unshed = _rebalanced(grid, settings, [], [np.zeros(0)], _infeeds_in_range(grid))
        if not (unshed.refused or shortfall_mw(grid.apply(unshed.changes))):
            return unshed
        starts = [np.array([load.high * share for load in loads]) for share in _SHARES_TRIED]
        return _rebalanced(grid, settings, loads, starts, _infeeds_in_range(grid))
    start = _in_order(loads, mw)
    return _rebalanced(grid, settings, loads, [start], _unbounded(grid), same_total=True)


def plan_pickup(grid: Snapshot, settings: Settings) -> Rebalanced:
    """All that is shed if that is safe, and else as much as is, the most important first."""
    shed = sorted(shed_mw(grid), key=lambda ref: -priority_of(grid, settings, ref))
    if len(whole := picked_up(grid, shed)) < _MOST_SWITCHED_IN:
        walk = Walk(grid, settings.safety)
        is_unsafe = walk.follow(whole) or shortfall_mw(walk.end) > shortfall_mw(grid)
        if not (is_unsafe or walk.unsolved()) and walk.is_confirmed():
            return Rebalanced(tuple(whole))
    off = [ref for ref in shed if not grid.value(ref, "in_service")][_MOST_SWITCHED_IN:]
    shed = [ref for ref in shed if grid.owed(ref, "p_mw") > 0 and ref not in off]
    # Each load is first put as if it had been shed by its scaling, and is then raised by that.
    alike = {ref: _as_scaled(grid, ref) for ref in shed}
    ready, filed = grid.apply(c for own in alike.values() for c in own), grid.network.cell
    loads = [
        _load_lever(ready, settings, ref, ready.value(ref, "scaling"), filed(ref, "scaling"))
        for ref in shed
    ]
    start = np.array([load.low for load in loads])
    plan = _rebalanced(ready, settings, loads, [start], _infeeds_in_range(grid), going_back=True)
    first = [c for change in plan.changes for c in alike.get(change.ref, ())]
    off = [change.ref for change in first if change.is_switching]
    # A load that is switched off comes in at nothing, before anything else moves.
    coming_in = sorted((c for c in first if c.ref in off), key=lambda c: c.is_switching)
    rest = {(c.ref, c.field): c for c in (*(c for c in first if c.ref not in off), *plan.changes)}
    changes = (*coming_in, *rest.values())
    if first and (refused := Walk(grid, settings.safety).follow(changes)):
        return Rebalanced(refused=refused[0])
    return Rebalanced(changes, plan.refused)


def _as_scaled(grid: Snapshot, load: Ref) -> list[Change]:
    """The customer's own powers, switched in, with the scaling at which it draws what it does."""
    others = [change for change in picked_up(grid, [load]) if change.field != "scaling"]
    scaling = grid.demand_mw[load] / grid.owed(load, "p_mw")
    return [Change.of(load, "scaling", scaling), *others] if others else []


def _rebalanced(
    grid: Snapshot,
    settings: Settings,
    loads: list[Lever],
    starts: list[Floats],
    wanted: Band,
    *,
    same_total: bool = False,
    going_back: bool = False,
) -> Rebalanced:
    units = unit_levers(grid, settings.safety)
    if not (levers := [*loads, *units]):
        return Rebalanced(refused=None if grid.flow.converged else _DIVERGES)
    allowed = allowed_band(Transition(grid, grid, (), settings.safety), going_back=going_back)
    search = Balancing(grid, levers, allowed, wanted)
    points = (
        np.concatenate([start, setpoints])
        for start in starts
        for setpoints in _setpoints(grid, units, loads, start)
    )
    if (first := next((x for x in points if search.at(x).flow.converged), None)) is None:
        return Rebalanced(refused=_DIVERGES)
    refusals = []
    for x in search.solve(first, same_total=same_total)[:_POINTS_TRIED]:
        move = Transition(grid, grid, search.changes(x), settings.safety)
        if not (violations := check_step(move) or confirm_step(move)):
            return Rebalanced(move.step)
        refusals.append(violations[0])
    return Rebalanced(refused=refusals[0])


def _setpoints(
    grid: Snapshot, units: list[Lever], loads: list[Lever], scalings: Floats
) -> Iterator[Floats]:
    """The units as they are, and then sharing what the infeeds would have to give."""
    yield (now := np.array([grid.value(u.elements[0], u.field, 0) for u in units], float))
    network = grid.network
    shed = sum(
        (grid.value(load.elements[0], "scaling") - scaling) * load.mw
        for load, scaling in zip(loads, scalings, strict=True)
    )
    made = sum(
        grid.value(ref, "p_mw", 0) * grid.value(ref, "scaling", 1) * grid.value(ref, "in_service")
        for ref in network.bus_of
        if ref.element in ("gen", "sgen") and not grid.topology.is_slack(ref)
        if grid.is_live(ref)
    )
    more_mw = float(grid.bus_demand_mw.sum()) - sum(grid.unserved.values()) - shed - made
    ends = [unit.high if more_mw > 0 else unit.low for unit in units]
    makes = [u.field == "p_mw" and u.elements[0].element != "storage" for u in units]
    room = (np.array(ends) - now) * makes
    if room_mw := float(room @ [unit.mw for unit in units]):
        yield now + room * min(more_mw / room_mw, 1)


def _in_order(loads: list[Lever], mw: float) -> Floats:
    """The least important first and, of equals, the largest, so that few are touched."""
    scalings = np.array([load.high for load in loads], float)
    for n, load in sorted(enumerate(loads), key=lambda at: (at[1].priority, -at[1].mw)):
        taken = min(mw, load.high * load.mw)
        scalings[n], mw = max(load.high - taken / load.mw, 0), mw - taken
    return scalings


def _load_lever(grid: Snapshot, settings: Settings, load: Ref, low: float, high: float) -> Lever:
    p_mw = grid.value(load, "p_mw")
    return Lever((load,), "scaling", low, high, p_mw, priority_of(grid, settings, load))


def _loads(grid: Snapshot) -> list[Ref]:
    loads = (ref for ref in grid.demand_mw if ref.element == "load" and ref not in grid.locked)
    return [ref for ref in loads if grid.is_live(ref) and grid.value(ref, "p_mw", 0) > 0]


def _unbounded(grid: Snapshot) -> Band:
    rows = len(grid.network.limits.rows)
    return np.full(rows, -np.inf), np.full(rows, np.inf)


def _infeeds_in_range(grid: Snapshot) -> Band:
    limits, (lower, upper) = grid.network.limits, _unbounded(grid)
    rows = [limits.row_of[source, "p_mw"] for source in grid.topology.sources]
    upper[rows] = limits.upper[rows]
    return lower, upper
