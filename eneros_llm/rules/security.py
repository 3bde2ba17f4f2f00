"""The N-1 rule: after each listed outage, voltages and loadings hold their emergency limits."""

from collections.abc import Iterator, Sequence

import numpy as np

from eneros_llm.config import SafetySettings
from eneros_llm.domain import Mark, Ref, Violation
from eneros_llm.grid import (
    Contingency,
    Floats,
    OutageResults,
    OutageStudy,
    Snapshot,
    credible_outages,
    require_few_enough,
    require_losable,
    solve_outages,
)
from eneros_llm.i18n import Text
from eneros_llm.rules.marks import Band, View, drift_marks, marks_by_row, widened_band
from eneros_llm.rules.transition import Transition

_LISTED_PER_OUTAGE = 3

_Found = tuple[float, Violation] | Mark
"""A breach with its depth, or a mark to store."""


def n_minus_1_secure(move: Transition) -> list[Violation]:
    breaches = (each for each in _study(move) if not isinstance(each, Mark))
    return [violation for _, violation in sorted(breaches, key=lambda breach: -breach[0])]


def marks_after_outages(move: Transition) -> list[Mark]:
    return [each for each in _study(move) if isinstance(each, Mark)]


def _study(move: Transition) -> list[_Found]:
    if not (move.safety.n_minus_1 and move.after.flow.converged):
        return []
    if "n-1" not in move.studies:
        outages = [(element,) for element in guarded_outages(move.after, move.safety)]
        require_few_enough(move.after, len(outages))
        batches = solve_outages(move.after, outages, lambda after: list(_findings(move, after)))
        move.studies["n-1"] = [finding for batch in batches for finding in batch]
    return list(move.studies["n-1"])


def guarded_outages(grid: Snapshot, safety: SafetySettings) -> list[Ref]:
    require_losable(grid, [*safety.outages, *safety.waived_outages])
    listed = dict.fromkeys(safety.outages or credible_outages(grid))
    return [element for element in listed if element not in safety.waived_outages]


def emergency_band(grid: Snapshot, safety: SafetySettings) -> Band:
    """Returns the limits after an outage. Machines' outputs are left to their own controls."""
    limits = grid.network.limits
    lower, upper = np.full((2, len(limits.rows)), [[-np.inf], [np.inf]])
    for (_, column), rows in limits.blocks.items():
        if column == "vm_pu":
            lower[rows] = limits.lower[rows] - safety.emergency_band_pu
            upper[rows] = limits.upper[rows] + safety.emergency_band_pu
        elif column == "loading_percent":
            upper[rows] = limits.upper[rows] * safety.emergency_rating
        elif column == "angle_degree":
            lower[rows], upper[rows] = limits.lower[rows], limits.upper[rows]
    return lower, upper


def outage_bands(move: Transition, outages: Sequence[Contingency]) -> Band:
    """Returns a row for each outage: the emergency limits, widened to where it broke them.

    An outage that had no solution before can get no worse, so its row is unbounded.
    """
    hopeless = np.zeros(len(outages), bool)

    def read(grid: Snapshot) -> Floats:
        after = OutageStudy(grid).solve(outages)
        hopeless[~after.converged] = True
        return after.readings

    def marked(grid: Snapshot) -> Floats:
        marks = grid.status.marks
        return np.array(
            [marks_by_row(grid, (m for m in marks if (m.outage,) == o)) for o in outages]
        )

    lower, upper = widened_band(move, View(emergency_band(move.before, move.safety), read, marked))
    lower[hopeless], upper[hopeless] = -np.inf, np.inf
    return lower, upper


def after_loss_of(element: Ref, violation: Violation) -> Violation:
    message = Text("after the loss of {element}, {violation}", element=element, violation=violation)
    return violation.model_copy(update={"rule": "n-1", "message": message, "outage": element})


def _findings(move: Transition, after: OutageResults) -> Iterator[_Found]:
    limits, band = move.before.network.limits, emergency_band(move.before, move.safety)
    beyond = (limits.excess(after.readings, *band) > 1).any(axis=1)
    suspects = np.flatnonzero(beyond | ~after.converged).tolist()
    if not suspects:
        return
    allowed = outage_bands(move, [after.contingencies[row] for row in suspects])
    for row, lower, upper in zip(suspects, *allowed, strict=True):
        (element,), readings = after.contingencies[row], after.readings[row]
        if not after.converged[row] and np.isfinite(upper).any():
            lost = Violation(rule="n-1", message=Text("the power flow does not converge"))
            yield np.inf, after_loss_of(element, lost)
        excess = limits.excess(readings, lower, upper)
        for worst in limits.worst_first(excess)[:_LISTED_PER_OUTAGE]:
            found = limits.describe(worst, readings[worst], band=band)
            yield float(excess[worst]), after_loss_of(element, found)
        yield from drift_marks(move.after, readings, band, (lower, upper), outage=element)
