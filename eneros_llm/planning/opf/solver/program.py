"""A smooth problem as lists of terms, and the sparse Newton system that they add up to."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.sparse import csc_matrix

from eneros_llm.grid import Floats
from eneros_llm.grid.model.kernel.arrays import Complexes, Ints, sum_at
from eneros_llm.planning.opf.solver.terms import Numbers, Terms

HARD = 1e12
"""The weight of a limit that is never traded against anything."""
_DUAL_SHIFT = 1e-12
"""The shift that keeps the system regular where an equation has lost all its variables."""


@dataclass
class Program:
    """A problem: find the least sum of `costs` at which the `flows` into each node add up to 0.

    A limit is a row that is at most zero. It may be broken, at its weight for each unit.
    """

    start: Floats = field(default_factory=lambda: np.empty(0))
    reach: Floats = field(default_factory=lambda: np.empty(0))
    """How far each variable may move in one step. One that reaches 0 is a constant."""
    nodes: int = 0
    costs: list[Terms] = field(default_factory=list)
    flows: list[tuple[Ints, Terms]] = field(default_factory=list)
    limits: list[tuple[Terms, Floats]] = field(default_factory=list)

    def variables(self, start: Floats, reach: Any) -> Ints:
        """Adds variables, and returns their positions."""
        self.start = np.append(self.start, start)
        self.reach = np.append(self.reach, np.broadcast_to(reach, len(start)))
        return np.arange(len(self.start) - len(start), len(self.start))

    def limit(self, terms: Terms, weight: Any) -> None:
        if rows := len(terms.at):
            self.limits.append((terms, np.broadcast_to(weight, rows)))


class Pattern:
    """Where each derivative lands in the Newton matrix, which no iteration changes."""

    def __init__(self, program: Program) -> None:
        self.free = np.flatnonzero(program.reach)
        self.size = size = len(self.free) + 2 * program.nodes
        place = np.full(len(program.start), size)
        place[self.free] = np.arange(len(self.free))
        self.curved = [bool(terms(program.start).bend) for _, terms in program.flows]
        squares = [*program.costs, *(terms for terms, _ in program.limits)]
        squares += [t for (_, t), curved in zip(program.flows, self.curved, strict=True) if curved]
        cells = [
            np.broadcast_arrays(place[t.at][:, :, None], place[t.at][:, None]) for t in squares
        ]
        for node, terms in program.flows:
            equation = len(self.free) + 2 * node[:, None, None] + np.arange(2)
            row, column = np.broadcast_arrays(equation, place[terms.at][:, :, None])
            cells += [(row, column), (column, row)]
        cells.append((np.arange(size), np.arange(size)))
        rows, columns = (np.concatenate([cell[n].ravel() for cell in cells]) for n in range(2))
        keys = np.where((rows < size) & (columns < size), columns * size + rows, size * size)
        keys, self._slot = np.unique(keys, return_inverse=True)
        keys = keys[keys < size * size]
        self.rows, self.starts = keys % size, np.searchsorted(keys, np.arange(size + 1) * size)

    def matrix(self, blocks: list[Floats]) -> Any:
        values = np.bincount(self._slot, np.concatenate([block.ravel() for block in blocks]))
        shape = self.size, self.size
        return csc_matrix((values[: len(self.rows)], self.rows, self.starts), shape)


class Iterate:
    """A program's costs, balances and limits, evaluated at one point."""

    def __init__(self, program: Program, x: Floats) -> None:
        self.program, self.x = program, x
        self._costs = [terms(x) for terms in program.costs]
        self._flows = [terms(x) for _, terms in program.flows]
        self._limits = [terms(x) for terms, _ in program.limits]
        self._cuts = np.cumsum([0, *(len(local.value) for local in self._limits)]).tolist()
        self.cost = float(sum(local.value.sum() for local in self._costs))
        self.excess: Floats = np.concatenate([[], *(local.value for local in self._limits)])
        nodes = np.concatenate([node for node, _ in program.flows])
        flows = np.concatenate([local.value for local in self._flows], dtype=complex)
        self.mismatch: Complexes = sum_at(nodes, flows, program.nodes)

    def gradient(self, prices: Complexes, pressures: Floats) -> Floats:
        """Returns the Lagrangian's gradient, with these multipliers of balances and limits."""
        program, total = self.program, self.limit_gradient(pressures)
        for terms, local in zip(program.costs, self._costs, strict=True):
            total += self._sum_by_variable(terms, local.slope)
        for (node, terms), local in zip(program.flows, self._flows, strict=True):
            total += self._sum_by_variable(terms, (local.slope * prices[node, None].conj()).real)
        return total

    def limit_gradient(self, pressures: Floats) -> Floats:
        """Sums the limits' gradients, weighted by `pressures`."""
        total = np.zeros(len(self.x))
        rows = zip(self.program.limits, self._limits, self._split(pressures), strict=True)
        for (terms, _), local, own in rows:
            total += self._sum_by_variable(terms, local.slope * own[:, None])
        return total

    def limit_changes(self, step: Floats) -> Floats:
        """Returns how each limit's row changes over a step."""
        pairs = zip(self.program.limits, self._limits, strict=True)
        changes = (np.einsum("rv,rv->r", local.slope, step[t.at]) for (t, _), local in pairs)
        return np.concatenate([[], *changes])

    def newton_matrix(
        self, pattern: Pattern, prices: Complexes, pressures: Floats, stiffness: Floats
    ) -> Callable[[float], Any]:
        """Returns a function from a shift of the Hessian's diagonal to the Newton matrix."""
        blocks = [local.bend(np.ones(len(local.value))) for local in self._costs if local.bend]
        rows = zip(self._limits, self._split(pressures), self._split(stiffness), strict=True)
        for (_, slope, bend), pressure, stiff in rows:
            barrier = (slope * stiff[:, None])[:, :, None] * slope[:, None]
            blocks.append(barrier + bend(pressure) if bend else barrier)
        for (node, _), local in zip(self.program.flows, self._flows, strict=True):
            blocks += [local.bend(prices[node].conj())] if local.bend else []
        for local in self._flows:
            blocks += [np.ascontiguousarray(local.slope, complex).view(float)] * 2
        is_primal = np.arange(pattern.size) < len(pattern.free)
        return lambda shift: pattern.matrix([*blocks, np.where(is_primal, shift, -_DUAL_SHIFT)])

    def _sum_by_variable(self, terms: Terms, slopes: Numbers) -> Floats:
        return np.bincount(terms.at.ravel(), slopes.ravel(), len(self.x)).astype(float)

    def _split(self, rows: Floats) -> list[Floats]:
        return [rows[low:high] for low, high in zip(self._cuts, self._cuts[1:], strict=False)]
