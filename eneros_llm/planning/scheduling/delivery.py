"""Whether the grid can deliver some units' outputs in a period, and the limits if it cannot."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from eneros_llm.domain import Violation
from eneros_llm.grid import Floats, Snapshot, reading_slopes
from eneros_llm.planning.units import Unit

_HALVINGS = 6
_WORST_ROWS = 20


class Limit(NamedTuple):
    """Near where it was met, `weights @ output` may be at most `most`."""

    weights: Floats
    most: float
    cause: Violation


class Delivery:
    """`idle_mw` is no trade at all. A limit that is broken even then must get no worse."""

    def __init__(self, grid: Snapshot, units: Sequence[Unit], idle_mw: Floats) -> None:
        self._units, self.idle_mw, self._limits = units, idle_mw, grid.network.limits
        self._idle = grid.apply(map(Unit.setting, units, idle_mw)).simulating()
        readings, limits = self._idle.flow.readings, self._limits
        self.has_solution = self._idle.flow.converged
        self._lower = np.where(readings < limits.lower - limits.tolerance, readings, limits.lower)
        self._upper = np.where(readings > limits.upper + limits.tolerance, readings, limits.upper)
        self._safe = {idle_mw.tobytes(): True}

    def is_safe(self, p_mw: Floats) -> bool:
        if (key := p_mw.tobytes()) not in self._safe:
            grid = self._at(p_mw)
            self._safe[key] = grid.flow.converged and not self._broken(grid)
        return self._safe[key]

    def toward(self, p_mw: Floats, share: float) -> Floats:
        return self.idle_mw + share * (p_mw - self.idle_mw)

    def edge(self, p_mw: Floats, halvings: int = _HALVINGS) -> tuple[float, float]:
        """A share of the way from idle to these outputs that is safe, and one just beyond it."""
        safe, unsafe = 0.0, 1.0
        for _ in range(halvings):
            middle = (safe + unsafe) / 2
            is_safe = self.is_safe(self.toward(p_mw, middle))
            safe, unsafe = (middle, unsafe) if is_safe else (safe, middle)
        return safe, unsafe

    def limits(self, p_mw: Floats) -> Iterator[Limit]:
        """Those that unsafe outputs break. Slopes are taken at the edge, where they hold best."""
        safe, unsafe = self.edge(p_mw)
        near = self._at(point := self.toward(p_mw, unsafe))
        if not near.flow.converged:
            way = p_mw - self.idle_mw
            cause = Violation(rule="solvable", message="the power flow would have no solution")
            yield Limit(way, float(way @ self.toward(p_mw, safe)), cause)
            return
        slopes = reading_slopes(near, [(unit.ref, "p_mw") for unit in self._units]).T
        slopes = np.nan_to_num(slopes) / [unit.per_setpoint for unit in self._units]
        here, there = near.flow.readings, near.flow.readings + slopes @ (p_mw - point)
        excess = self._limits.excess(there, self._lower, self._upper)
        rows = [*self._broken(near)[:_WORST_ROWS], *self._limits.worst_first(excess)[:_WORST_ROWS]]
        for row in dict.fromkeys(rows):
            above = max(here[row], there[row]) > self._upper[row]
            sign, edge = (1, self._upper[row]) if above else (-1, self._lower[row])
            if size := np.abs(slopes[row]).max():
                weights = sign * slopes[row] / size
                most = weights @ point + sign * (edge - here[row]) / size
                cause = self._limits.describe(row, edge, broken=False)
                yield Limit(weights, float(max(most, weights @ self.idle_mw)), cause)

    def _at(self, p_mw: Floats) -> Snapshot:
        return self._idle.apply(map(Unit.setting, self._units, p_mw))

    def _broken(self, grid: Snapshot) -> list[int]:
        limits = self._limits
        return limits.worst_first(limits.excess(grid.flow.readings, self._lower, self._upper))
