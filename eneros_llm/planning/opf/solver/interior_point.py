"""A primal-dual interior-point method, with limits that give way at a price.

Each limit `h(x) <= 0` of weight `w` becomes `h + room - breach = 0`, with `w * breach` added to the
cost. Its multiplier, the pressure, then lies between 0 and `w`. So a problem whose limits cannot
all hold still has a solution, and a cost with corners is a limit that is meant to be broken.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from eneros_llm.concurrency import preemption_point
from eneros_llm.grid import Floats
from eneros_llm.grid.model.kernel.arrays import Complexes, Sparse
from eneros_llm.grid.model.kernel.blas import one_blas_thread
from eneros_llm.planning.opf.solver.factors import Factors, Solve
from eneros_llm.planning.opf.solver.program import Iterate, Pattern, Program

_FEASIBLE = 1e-7
_STATIONARY = 1e-6
_LAST_BARRIER = 1e-9
_TO_BOUNDARY = 0.9995
_FIRST_SHIFT = 1e-4
_SHIFTS = 20
_LEAST_SHARE, _MOST_SHARE = 0.01, 0.5
"""The bounds on the share of the barrier that one step aims to leave."""
_SHIFTED_SHARE = 0.8
"""The share that a shifted step leaves. It is short, and a barrier that fell faster would hold
the search against limits that are far from the optimum's."""


@dataclass(frozen=True)
class Solution:
    x: Floats
    prices: Complexes
    """By node, the cost of one more unit of demand: active, and as the imaginary part reactive."""
    cost: float
    """The cost, including the weights of the limits that are broken."""
    breached: float
    """The greatest weight of a limit that is broken, or 0 if all hold."""


class NewtonStep(NamedTuple):
    x: Floats
    prices: Complexes
    gaps: Floats
    duals: Floats
    curvature: float


class _System(NamedTuple):
    matrix: Sparse
    solve: Solve
    stiffness: Floats
    """How hard each limit's barrier resists a step."""


def solve(
    program: Program, barrier: float, iterations: int, advance: Callable[[int], None]
) -> Solution | None:
    """Finds a local optimum, or None if the method reaches none in so many iterations.

    A first `barrier` near the costs is the quickest if the limits can hold. One near the limits'
    weights is the surest if they cannot.
    """
    with one_blas_thread(), np.errstate(all="ignore"):
        search = _InteriorPoint(program, barrier)
        for _ in range(iterations):
            preemption_point()
            advance(1)
            if search.has_converged():
                return search.solution()
            if not search.advance():
                break
    return None


class _InteriorPoint:
    """The method's state. `gaps` has each limit's room and breach; `duals` their multipliers."""

    def __init__(self, program: Program, barrier: float) -> None:
        self.program, self.pattern = program, Pattern(program)
        self.factors, self.point = Factors(self.pattern), Iterate(program, program.start)
        self.weight = np.concatenate([[], *(weight for _, weight in program.limits)])
        pressure = np.minimum(barrier / np.maximum(-self.point.excess, 1), self.weight / 2)
        self.duals = np.array([pressure, self.weight - pressure])
        self.gaps = barrier / self.duals
        self.prices = np.zeros(program.nodes, complex)
        self.shift = 0.0
        self._update_residuals()

    def has_converged(self) -> bool:
        infeasible = max(np.abs(self.point.mismatch).max(), np.abs(self.residue).max(initial=0))
        is_settled = infeasible < _FEASIBLE and self.barrier < 2 * self._floor
        return bool(is_settled and self._is_stationary())

    def _is_stationary(self) -> bool:
        size = 1 + max(np.abs(self.prices).max(), self.duals[0].max(initial=0))
        return bool(np.abs(self.gradient).max() < _STATIONARY * size)

    def solution(self) -> Solution:
        point = self.point
        # A limit that holds is still passed by a rounding error, which its weight would magnify.
        breaches = np.where(self.duals[0] > self.weight / 1e3, np.maximum(point.excess, 0), 0)
        cost = point.cost + float(self.weight @ breaches)
        return Solution(
            point.x, self.prices, cost, self.weight[breaches > _FEASIBLE].max(initial=0)
        )

    def advance(self) -> bool:
        """Takes one Newton step, on a Hessian that is shifted until it curves upwards."""
        stiffness = 1 / (self.gaps / self.duals).sum(axis=0)
        shifted = self.point.newton_matrix(self.pattern, self.prices, self.duals[0], stiffness)
        last, self.shift = self.shift, 0.0
        price = max(1, self.barrier, float(np.median(np.abs(self.prices))))
        for _ in range(_SHIFTS):
            matrix = shifted(self.shift)
            if solve := self.factors.solver(matrix, price):
                step = self._step(_System(matrix, solve, stiffness))
                if step.curvature >= 0:
                    self._take_step(step)
                    return bool(np.isfinite(self.gradient).all())
            self.shift = self.shift * 10 or max(last / 3, _FIRST_SHIFT)
        return False

    def _step(self, system: _System) -> NewtonStep:
        """Finds Mehrotra's step: a predictor shows how far the barrier can fall, then corrects."""
        product = self.gaps * self.duals
        bold = self._newton_step(-product, system)
        primal, dual = self._step_lengths(bold)
        reached = ((self.gaps + primal * bold.gaps) * (self.duals + dual * bold.duals)).mean()
        share = np.clip((reached / self.barrier) ** 2, _LEAST_SHARE, _MOST_SHARE)
        if self.shift and not self._is_stationary():
            share = _SHIFTED_SHARE
        aim = max(share * self.barrier, self._floor)
        return self._newton_step(aim - product - bold.gaps * bold.duals * primal * dual, system)

    def _newton_step(self, lack: Floats, system: _System) -> NewtonStep:
        """Solves for the step that would add `lack` to each product of a gap and its dual."""
        point, free, (matrix, solve, stiffness) = self.point, self.pattern.free, system
        relaxed = self.residue + lack[0] / self.duals[0] - lack[1] / self.duals[1]
        pull = self.gradient + point.limit_gradient(stiffness * relaxed)[free]
        found = solve(-np.concatenate([pull, point.mismatch.view(float)]))
        x = np.zeros(len(point.x))
        x[free] = found[: len(free)]
        pressure = stiffness * (point.limit_changes(x) + relaxed)
        duals = np.array([pressure, -pressure])
        prices = found[len(free) :].copy().view(complex)
        found[len(free) :] = 0
        curvature = float(found @ (matrix @ found))
        return NewtonStep(x, prices, (lack - self.gaps * duals) / self.duals, duals, curvature)

    def _step_lengths(self, step: NewtonStep) -> tuple[float, float]:
        free = self.pattern.free
        farthest = (np.abs(step.x[free]) / self.program.reach[free]).max()
        primal = max(1, farthest, (-step.gaps / self.gaps).max(initial=0) / _TO_BOUNDARY)
        return 1 / primal, 1 / max(1, (-step.duals / self.duals).max(initial=0) / _TO_BOUNDARY)

    def _take_step(self, step: NewtonStep) -> None:
        primal, dual = self._step_lengths(step)
        self.point = Iterate(self.program, self.point.x + primal * step.x)
        self.gaps = self.gaps + primal * step.gaps
        self.duals = self.duals + dual * step.duals
        self.prices = self.prices + dual * step.prices
        self._update_residuals()

    def _update_residuals(self) -> None:
        self.gradient = self.point.gradient(self.prices, self.duals[0])[self.pattern.free]
        self.residue = self.point.excess + self.gaps[0] - self.gaps[1]
        self.barrier = float((self.gaps * self.duals).mean())
        self._floor = _LAST_BARRIER * max(1, np.abs(self.prices).max() / 100)
