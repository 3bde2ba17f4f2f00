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
    """Whether the kernel or plain pandapower finds no solution with reactive limits held."""
    if not grid.held.converged:
        return True
    return grid.held is not grid.flow and not grid.with_pandapower().held.converged


def mends_collapse(grid: Snapshot, changes: Sequence[Change]) -> bool:
    """Whether the changes only support the voltage, and give a collapsed grid a solution."""
    if not (changes and all(map(supports_voltage, changes)) and has_collapsed(grid)):
        return False
    after = grid.apply(changes)
    return after.held.converged and after.with_pandapower().held.converged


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
    for rows in (rows for (_, column), rows in limits.blocks.items() if column == "q_mvar"):
        lower[rows], upper[rows] = -np.inf, np.inf
    return lower, upper
