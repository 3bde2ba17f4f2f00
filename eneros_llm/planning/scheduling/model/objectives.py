"""What a schedule minimises: first what it leaves unmet, and then what it costs."""

from collections.abc import Sequence
from typing import Any

import cvxpy as cp
import numpy as np

from eneros_llm.grid import Floats
from eneros_llm.planning.scheduling.model.problem import Miss, Problem
from eneros_llm.planning.scheduling.model.variables import Expression, Variables

_SHORTFALL_WEIGHTS: dict[Miss, float] = {
    "supply": 1e4,
    "surplus": 1e4,
    "up reserve": 1e2,
    "down reserve": 1e2,
    "low charge": 1,
    "high charge": 1,
}
_MOVE_WEIGHTS = {"slack": 0, "fixed": 0, "firm": 1, "storage": 2, "renewable": 4}
_TIE_BREAK = 1e-6
_TANGENTS = 5


def unmet(x: Variables) -> Expression:
    """Sums what is left unmet. An earlier period counts a little more, as it is surer."""
    return sum(
        _SHORTFALL_WEIGHTS[what] * cp.sum(missed @ np.linspace(1.5, 1, missed.shape[-1]))
        if missed.ndim > 1
        else _SHORTFALL_WEIGHTS[what] * cp.sum(missed)
        for what, missed in x.missed.items()
    )


def net_cost(x: Variables, touching: Sequence[Floats] | None) -> tuple[Expression, list[Any]]:
    """Returns the cost less the earnings, with the constraints that define it.

    HiGHS takes no squares beside whole numbers. There, tangents at the `touching` outputs stand
    for them, and as they lie below the curve, its bound still holds.
    """
    problem, hours = x.problem, x.problem.hours
    lines = [(n, *line) for n, curve in enumerate(problem.curves) for line in curve.lines]
    rows, slopes, intercepts = (np.array(column) for column in zip(*lines, strict=True))
    hourly = cp.Variable(x.p.shape)
    defining = [hourly[rows] >= _line(x, rows, slopes[:, None], intercepts[:, None])]
    cost = cp.sum(hourly @ hours) + _tie_break(x)
    cost += cp.sum(problem.start_costs[:, 0] @ x.start + problem.start_costs[:, 1] @ x.stop)
    squares = np.array([curve.square for curve in problem.curves])
    if (rows := np.flatnonzero(squares)).size:
        square = squares[rows, None]
        if touching is None:
            cost += cp.sum(cp.multiply(square * hours, cp.square(x.p[rows])))
        else:
            cost += cp.sum((bend := cp.Variable((len(rows), len(hours)), nonneg=True)) @ hours)
            points = (outputs[rows] for outputs in touching)
            defining += [bend >= _line(x, rows, 2 * square * p, -square * p**2) for p in points]
    if problem.prices is not None:
        cost -= cp.sum(x.p @ (problem.prices * hours))
    return cost, defining


def first_tangents(problem: Problem) -> list[Floats]:
    size = np.abs(problem.balance.demand_mw).max() if problem.balance else 0
    size = max(size, np.abs(problem.resting_mw).max(), 1)
    low, high = (
        np.nan_to_num(mw, posinf=size, neginf=-size) for mw in (problem.low_mw, problem.high_mw)
    )
    return list(np.linspace(low, high, _TANGENTS))


def _line(x: Variables, rows: Any, slopes: Floats, intercepts: Floats) -> Expression:
    return cp.multiply(slopes, x.p[rows]) + cp.multiply(intercepts, x.on[rows])


def _tie_break(x: Variables) -> Expression:
    """Charges a trifle for each move, so nothing moves for nothing and curtailment is last."""
    problem = x.problem
    prices = [abs(slope) for curve in problem.curves for slope, _ in curve.lines]
    prices += [] if problem.prices is None else np.abs(problem.prices).tolist()
    prices += [curve.square for curve in problem.curves]
    weight = _TIE_BREAK * np.median([p for p in prices if p] or [1 / _TIE_BREAK])
    reluctance = np.array([_MOVE_WEIGHTS[unit.kind] for unit in problem.units], float)
    # In a commitment it would tell twin units apart, and the search would try each of them.
    moved = 0 if x.commits else reluctance @ cp.abs(x.p - problem.resting_mw) @ problem.hours
    return weight * (moved + cp.sum(x.start + x.stop))
