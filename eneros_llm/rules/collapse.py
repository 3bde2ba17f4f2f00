"""The terms for an order that gives a collapsed grid a solution again.

A grid has collapsed if it has no solution with reactive limits held. Its plain power flow, if it
has one, rests on Mvar that no unit can give, so it is no state that a cure could make worse.
"""

from collections.abc import Sequence

import numpy as np

from eneros_llm.config import SafetySettings
from eneros_llm.domain import Change
from eneros_llm.grid import Snapshot
from eneros_llm.rules.marks import Band, tradeoff_leeway


def supports_voltage(change: Change) -> bool:
    """Whether a change sets a machine's voltage, a tap or a shunt."""
    return change.field in ("vm_pu", "tap_pos") or change.element == "shunt"


def has_collapsed(grid: Snapshot) -> bool:
    """Whether plain pandapower finds no solution with reactive limits held."""
    if grid.flow.converged and grid.held is grid.flow:
        return False  # and pandapower need not run
    return not grid.with_pandapower().held.converged


def mends_collapse(grid: Snapshot, changes: Sequence[Change]) -> bool:
    """Whether the changes only support the voltage, and give a collapsed grid a solution."""
    if not (changes and all(map(supports_voltage, changes)) and has_collapsed(grid)):
        return False
    return not has_collapsed(grid.apply(changes).with_pandapower())


def mending_band(grid: Snapshot, safety: SafetySettings) -> Band:
    """Returns how far each reading may go on the way out of a collapse."""
    limits, readings = grid.network.limits, grid.flow.readings
    leeway = tradeoff_leeway(grid, safety, (limits.lower, limits.upper))
    if not grid.flow.converged:
        # A collapse breaks every limit without bound, except that it raises no voltage.
        buses, upper = limits.blocks["bus", "vm_pu"], np.full(len(leeway), np.inf)
        upper[buses] = (limits.upper + leeway)[buses]
        return np.full(len(leeway), -np.inf), upper
    lower = np.where(readings < limits.lower - limits.tolerance, readings - leeway, limits.lower)
    upper = np.where(readings > limits.upper + limits.tolerance, readings + leeway, limits.upper)
    generators = limits.blocks["gen", "q_mvar"]
    held = [
        row
        for row in range(generators.start, generators.stop)
        if not grid.topology.is_slack(limits.rows[row][0])
    ]
    lower[held], upper[held] = -np.inf, np.inf
    return lower, upper
