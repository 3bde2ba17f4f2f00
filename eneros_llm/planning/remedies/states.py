"""The states in which a remedy is judged: the grid as it is, and after each outage."""

from collections.abc import Iterator, Sequence

import numpy as np

from eneros_llm.config import SafetySettings
from eneros_llm.domain import Change, Violation
from eneros_llm.grid import Contingency, Floats, Snapshot, outage_change, with_outage
from eneros_llm.i18n import Text, listed
from eneros_llm.rules import after_loss_of, emergency_band, points_per_tolerance, when_held

NOW = 0
"""The number of the state with no outage."""


class States:
    """The states, with their limits.

    Readings have a row for each view: the plain power flow now, the same with reactive limits
    held, and then each outage with them held.
    """

    def __init__(
        self, grid: Snapshot, safety: SafetySettings, outages: Sequence[Contingency]
    ) -> None:
        self.grid, self.outages, self.limits = grid, outages, grid.network.limits
        self.starts = [with_outage(grid, lost).with_warm_start() for lost in [(), *outages]]
        self._lost = [
            {(change.ref, change.field) for change in (outage_change(grid, ref) for ref in lost)}
            for lost in [(), *outages]
        ]
        normal, emergency = (self.limits.lower, self.limits.upper), emergency_band(grid, safety)
        bands = np.array([normal, normal, *[emergency] * len(outages)])
        self.lower, self.upper = bands[:, 0], bands[:, 1]
        self.points = points_per_tolerance(grid)

    def __len__(self) -> int:
        return len(self.starts)

    def views(self, state: int) -> slice:
        return slice(0, 2) if state == NOW else slice(state + 1, state + 2)

    def after(
        self, state: int, changes: Sequence[Change], start: Snapshot | None = None
    ) -> Snapshot:
        """Returns a state after the changes. What its outage takes out stays out."""
        if lost := self._lost[state]:
            changes = [c for c in changes if not (c.is_switching and (c.ref, c.field) in lost)]
        return (start or self.starts[state]).apply(changes)

    def readings(self, state: int, grid: Snapshot) -> Floats:
        flows = (grid.flow, grid.held) if state == NOW else (grid.held,)
        return np.array([flow.readings for flow in flows])

    def harm(self, state: int, grid: Snapshot) -> tuple[int, float]:
        """Returns the weight of a state's having no solution, and its points of harm.

        Only whole tolerances count, so that the solver's residue never chooses between two sets.
        """
        views = self.views(state)
        beyond = self.limits.excess(
            self.readings(state, grid), self.lower[views], self.upper[views]
        )
        excess = np.fmax.reduce(beyond)
        broken = excess > 1
        points = float(excess[broken].round() @ self.points[broken])
        if state == NOW:  # which outweighs all the outages
            return len(self) * ((not grid.flow.converged) + (not grid.held.converged)), points
        return int(not grid.held.converged), points

    def violations(self, state: int, grid: Snapshot) -> Iterator[Violation]:
        """Yields the limits that a state breaks, worst first."""
        band = self.lower[state + 1], self.upper[state + 1]
        held = [
            Violation(rule="solvable", message=why) for why in filter(None, [grid.held.failure])
        ]
        for row in self.limits.worst_first(self.limits.excess(grid.held.readings, *band)):
            held.append(self.limits.describe(row, grid.held.readings[row], band=band))
        if state != NOW:
            yield from (_after_outage(self.outages[state - 1], each) for each in held)
        elif grid.held is grid.flow:
            yield from held
        else:
            plain = {each.limit_key: each for each in grid.violations}
            yield from (when_held(each) for each in held if each.limit_key not in plain)
            yield from plain.values()


def _after_outage(lost: Contingency, violation: Violation) -> Violation:
    message = Text(
        "after the loss of {element}, {violation}", element=listed(lost), violation=violation
    )
    return after_loss_of(lost[0], violation).reworded(message)
