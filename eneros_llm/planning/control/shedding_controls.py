"""What units can do at once to help: their output and their voltage, as far as the gate allows."""

import math
from collections import defaultdict
from collections.abc import Iterator

from eneros_llm.config import SafetySettings
from eneros_llm.domain import Change, Ref
from eneros_llm.grid import Snapshot
from eneros_llm.planning.assets.units import Unit, units_of
from eneros_llm.planning.control.shedding_lp import Lever
from eneros_llm.rules import Transition, apparent_limit, bounds

_MOST_PU = 0.15
_DEMANDS_PER_PU = 2
"""Moving a voltage counts as so much power that a saving of losses never pays for it."""


def unit_levers(grid: Snapshot, safety: SafetySettings) -> list[Lever]:
    move = Transition(grid, grid, (), safety)
    running = [unit for unit in units_of(grid) if unit.running]
    free = [u for u in running if u.kind not in ("slack", "fixed") and u.ref not in grid.locked]
    levers = [*(_output(move, unit) for unit in free), *_voltages(move, running)]
    return [lever for lever in levers if lever.high > lever.low]


def _output(move: Transition, unit: Unit) -> Lever:
    grid, now = move.before, move.before.value(unit.ref, "p_mw", 0)
    # A unit with no stated maximum is not counted on for more than it gives.
    most_mw = unit.max_mw if math.isfinite(unit.max_mw) else unit.p_mw
    least_mw = unit.min_mw if math.isfinite(unit.min_mw) else unit.p_mw
    low, high = sorted(mw / unit.per_setpoint for mw in (least_mw, most_mw))
    if (mva := apparent_limit(move, unit.ref)) is not None:
        most = math.sqrt(max(mva**2 - grid.value(unit.ref, "q_mvar", 0) ** 2, 0))
        low, high = max(low, -most), min(high, most)
    low, high = _within_bounds(move, Change.of(unit.ref, "p_mw", now), low, high)
    return Lever((unit.ref,), "p_mw", low, high, abs(unit.per_setpoint))


def _voltages(move: Transition, running: list[Unit]) -> Iterator[Lever]:
    """Machines on one busbar share a setpoint. An infeed's is a supervisor's to change."""
    grid, wiring = move.before, move.before.network.wiring
    busbars: dict[Ref, list[Ref]] = defaultdict(list)
    for unit in (unit for unit in running if unit.ref.element in ("gen", "ext_grid")):
        joined = wiring.spread(
            [unit.bus], lambda link, far: far.element == "bus" and grid.topology.is_closed(link)
        )
        busbars[min(joined)].append(unit.ref)
    mw = _DEMANDS_PER_PU * max(float(grid.bus_demand_mw.sum()), 1e-3)
    for machines in busbars.values():
        if {*grid.topology.sources, *grid.locked}.isdisjoint(machines):
            now = grid.value(machines[0], "vm_pu")
            low, high = now - _MOST_PU, now + _MOST_PU
            for ref in machines:
                low, high = _within_bounds(move, Change.of(ref, "vm_pu", now), low, high)
            yield Lever(tuple(machines), "vm_pu", low, high, mw)


def _within_bounds(move: Transition, now: Change, low: float, high: float) -> tuple[float, float]:
    for bound in bounds(move, now):
        low, high = max(low, bound.low), min(high, bound.high)
    return min(low, now.value), max(high, now.value)
