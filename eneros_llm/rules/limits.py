"""Rules on the solved grid: it has a solution, and no limit is broken more deeply than before."""

from collections.abc import Iterator

import numpy as np

from eneros_llm.domain import Violation
from eneros_llm.grid import Floats, Snapshot
from eneros_llm.rules.transition import Transition


def solvable(move: Transition) -> Iterator[Violation]:
    if failure := move.after.flow.failure:
        yield Violation(rule="solvable", message=failure)


def within_limits(move: Transition) -> list[Violation]:
    """Voltages, loadings, and the output of generators and infeeds."""
    return move.before.network.limits.outside(move.after.flow.readings, *allowed_band(move))


def allowed_band(move: Transition) -> tuple[Floats, Floats]:
    """The limits, widened to where they were already broken."""
    low, high = _band_reached(move.before)
    # Held to the proposal's start too, or many small steps would add up their tolerances.
    start_low, start_high = _band_reached(move.start)
    low, high = np.fmax(low, start_low), np.fmin(high, start_high)
    if move.start.before_fault and any(change.is_switching for change in move.step):
        fault_low, fault_high = _band_reached(move.start.before_fault)
        low, high = np.fmin(low, fault_low), np.fmax(high, fault_high)
    return low, high


def _band_reached(grid: Snapshot) -> tuple[Floats, Floats]:
    # A reading inside the tolerance does not widen its limit, so that none can creep past it.
    limits, readings = grid.network.limits, grid.flow.readings
    return (
        np.where(readings < limits.lower - limits.tolerance, readings, limits.lower),
        np.where(readings > limits.upper + limits.tolerance, readings, limits.upper),
    )
