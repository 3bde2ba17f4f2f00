"""Rules on the solved grid: it has a solution, and no limit is broken more deeply than before."""

from collections.abc import Callable, Iterator

import numpy as np

from eneros_llm.domain import Violation
from eneros_llm.grid import Floats, Snapshot
from eneros_llm.rules.transition import Transition

Band = tuple[Floats, Floats]
"""The lowest and the highest that each reading may be."""


def solvable(move: Transition) -> Iterator[Violation]:
    if failure := move.after.flow.failure:
        yield Violation(rule="solvable", message=failure)


def within_limits(move: Transition) -> list[Violation]:
    """Voltages, loadings, and the output of generators and infeeds."""
    limits, readings = move.before.network.limits, move.after.flow.readings
    if not (limits.excess(readings, limits.lower, limits.upper) > 1).any():
        return []  # and the earlier states need not be solved
    return limits.outside(readings, *allowed_band(move))


def allowed_band(move: Transition) -> Band:
    """The limits, widened to where they were already broken."""
    limits = move.before.network.limits
    return no_worse(move, (limits.lower, limits.upper), lambda grid: grid.flow.readings)


def no_worse(move: Transition, band: Band, read: Callable[[Snapshot], Floats]) -> Band:
    """`band`, widened to where `read` finds the earlier states beyond it."""
    tolerance = move.before.network.limits.tolerance

    def reached(grid: Snapshot) -> Band:
        # A reading inside the tolerance does not widen its limit, so that none can creep past it.
        readings = read(grid)
        return (
            np.where(readings < band[0] - tolerance, readings, band[0]),
            np.where(readings > band[1] + tolerance, readings, band[1]),
        )

    # Held to the proposal's start, or many small steps would add up their tolerances.
    low, high = reached(move.start)
    switches = any(change.is_switching for change in move.step)
    if move.before.values != move.start.values and not (switches and _amid_transfer(move)):
        before_low, before_high = reached(move.before)
        low, high = np.fmax(low, before_low), np.fmin(high, before_high)
    if switches and move.start.before_fault:
        fault_low, fault_high = reached(move.start.before_fault)
        if move.start.status.time:  # last noon's overload excuses none tonight
            then_low, then_high = reached(move.start.switched_as_before_fault)
            fault_low, fault_high = np.fmax(fault_low, then_low), np.fmin(fault_high, then_high)
        low, high = np.fmin(low, fault_low), np.fmax(high, fault_high)
    return low, high


def _amid_transfer(move: Transition) -> bool:
    """Whether the step gives back supply that the proposal itself took, so that the grid just
    before it is no measure. After a fault, the grid before the fault is the measure."""
    off = move.start.topology.live.keys() - move.before.topology.live.keys()
    return not move.start.before_fault and not off.isdisjoint(move.after.topology.live)
