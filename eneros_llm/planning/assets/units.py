"""Everything that makes or stores power, described alike. Output into the grid is positive."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from eneros_llm.domain import Change, Ref
from eneros_llm.grid import Floats, Snapshot
from eneros_llm.grid.model.kernel.arrays import Flags
from eneros_llm.planning.assets.costs import Cost, cost_of

UnitKind = Literal["slack", "firm", "renewable", "storage", "fixed"]
"""A slack follows the rest. A renewable can only be curtailed, and a fixed unit is not ours."""

_TABLES = ("ext_grid", "gen", "sgen", "storage")
_FUELLESS = re.compile(r"\b(pv|solar|photovoltaic|wind|wp|wt)|光伏|风", re.IGNORECASE)
_REAL_MARGIN = 1.25
"""Losses can lift a real price this far above the highest marginal cost."""
_UNPRICED_FACTOR = 10
"""How many times the highest marginal cost an unpriced unit's further output is charged."""


@dataclass(frozen=True)
class Unit:
    ref: Ref
    bus: Ref
    kind: UnitKind
    running: bool
    """Whether it is in service, on a live bus."""
    p_mw: float
    min_mw: float
    max_mw: float
    """Its range while it runs, before ramps and stored energy. An unstated limit is infinite."""
    ramp_mw_per_min: float
    cost: Cost | None
    per_setpoint: float
    """The output for each MW in its table's `p_mw`."""
    is_unpriced: bool = False
    """Whether it is a slack or a firm unit with no cost, and is not of a solar or wind type."""

    @property
    def highest_marginal_cost(self) -> float:
        """The largest marginal cost at the ends of its range, or at its output if it has none."""
        ends = (mw if math.isfinite(mw) else self.p_mw for mw in (self.min_mw, self.max_mw))
        cost = self.cost or Cost()
        return max(abs(cost(mw + 1e-3) - cost(mw - 1e-3)) / 2e-3 for mw in ends)

    def setting(self, p_mw: float) -> Change:
        """Returns the change that gives this output."""
        return Change.of(self.ref, "p_mw", float(p_mw) / self.per_setpoint + 0.0)


def units_of(grid: Snapshot) -> list[Unit]:
    """Lists the grid's units, including those that are switched off or dead."""
    return [*grid.derived(_units)]


def _units(grid: Snapshot) -> list[Unit]:
    return [_unit(grid, ref) for ref in grid.network.bus_of if ref.element in _TABLES]


def assumed_costs(units: Sequence[Unit]) -> dict[Ref, Cost]:
    """Gives what the optimisers charge each unpriced unit, where other units have costs.

    Its present output is free, and more is dearer than any priced unit's. So it neither takes
    load from those nor gives them any, unless a limit or the balance needs that.
    """
    if not any(unit.cost for unit in units):
        return {}
    dear = _UNPRICED_FACTOR * (max(unit.highest_marginal_cost for unit in units) or 1)
    return {
        unit.ref: Cost(corners=((unit.p_mw - 1, 0), (unit.p_mw, 0), (unit.p_mw + 1, dear)))
        for unit in units
        if unit.is_unpriced
    }


def rests_on_assumed_costs(units: Sequence[Unit], price: Floats) -> Flags:
    """Whether each marginal price is above every real one, beside a unit that is unpriced."""
    highest = max(unit.highest_marginal_cost for unit in units)
    return (price > highest * _REAL_MARGIN) & any(unit.is_unpriced for unit in units)


def _unit(grid: Snapshot, ref: Ref) -> Unit:
    row, bus = grid.row(ref), grid.network.bus_of[ref]
    kind, sign = _kind(grid, ref, row), -1 if ref.element == "storage" else 1
    running = bool(row.get("in_service")) and bus in grid.topology.live
    per_setpoint = sign * row.get("scaling", 1)
    size = row.get("sn_mva") or math.inf
    floor = {"ext_grid": -size, "storage": -size}.get(ref.element, 0)
    if kind == "slack":  # the gate holds a slack only to the limits that the file states
        floor, size = -math.inf, math.inf
    low, high = sorted((sign * row.get("min_p_mw", floor), sign * row.get("max_p_mw", size)))
    if kind == "renewable":
        high = grid.available_mw(ref)
        low = min(max(low, 0), high)
    elif kind == "fixed":
        low = high = per_setpoint * row.get("p_mw", 0)
    cost = cost_of(grid.network, ref)
    return Unit(
        ref=ref,
        bus=bus,
        kind=kind,
        running=running,
        p_mw=sign * grid.output(ref) if running else 0.0,
        min_mw=low,
        max_mw=high,
        ramp_mw_per_min=row.get("max_ramp_mw_per_min", math.inf),
        cost=cost.mirrored() if cost and sign < 0 else cost,
        per_setpoint=per_setpoint,
        is_unpriced=kind in ("slack", "firm")
        and not (cost or _FUELLESS.search(str(row.get("type", "")))),
    )


def _kind(grid: Snapshot, ref: Ref, row: Mapping[str, Any]) -> UnitKind:
    if grid.topology.is_slack(ref):
        return "slack"
    controllable = row.get("controllable")
    if row.get("scaling", 1) <= 0:
        return "fixed"
    if ref in grid.profiled:
        return "renewable" if ref.element == "sgen" else "fixed"
    if ref.element == "storage":
        return "fixed" if grid.network.follows_a_profile(ref) else "storage"
    if ref.element == "gen":
        return "fixed" if controllable is False else "firm"
    return "firm" if controllable else "renewable"
