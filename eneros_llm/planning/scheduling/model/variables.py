"""A problem's unknowns, as cvxpy's expressions."""

from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from eneros_llm.grid import Floats
from eneros_llm.planning.scheduling.model.problem import Miss, Problem

Expression = Any


class Variables:
    """A schedule's unknowns. `on` and `charging` are fixed if given, else whole or fractions."""

    def __init__(
        self,
        problem: Problem,
        *,
        whole: bool = False,
        on: Floats | None = None,
        charging: Floats | None = None,
    ) -> None:
        self.problem, shape = problem, problem.low_mw.shape
        self.p = cp.Variable(shape)
        self.missed: dict[Miss, Expression] = {}
        self.cycled, self.stored = list(problem.cycling), list(problem.stores)
        self.on: Expression = np.ones(shape) if on is None else on
        moves = problem.starts(self.on)
        self.start, self.stop = np.fmax(moves, 0), np.fmax(-moves, 0)
        self.commits = on is None and bool(self.cycled)
        if self.commits:
            size = len(self.cycled), shape[1]
            spread = sparse.eye(shape[0]).tocsc()[:, self.cycled]
            self.on[self.cycled] = 0
            self.on = self.on + spread @ cp.Variable(size, boolean=True)
            self.start, self.stop = (spread @ cp.Variable(size, nonneg=True) for _ in range(2))
        if self.stored:
            size = len(self.stored), shape[1]
            self.charge, self.discharge = (cp.Variable(size, nonneg=True) for _ in range(2))
            free = cp.Variable(size, boolean=True) if whole else cp.Variable(size, bounds=[0, 1])
            self.charging: Expression = free if charging is None else charging
            gain = cp.multiply(self.of_stores("efficiency"), self.charge)
            gain -= cp.multiply(1 / self.of_stores("efficiency"), self.discharge)
            self.gain = gain @ sparse.diags(problem.hours)
            self.level = cp.Variable(size)
            self.level_before = lagged(self.level, self.of_stores("stored_mwh"))

    def of_stores(self, name: str) -> Floats:
        return np.array([[getattr(store, name)] for store in self.problem.stores.values()], float)

    def of_units(self, name: str) -> Floats:
        return np.array([[getattr(unit, name)] for unit in self.problem.units], float)

    def add_shortfall(self, what: Miss, shape: tuple[int, ...]) -> Expression:
        self.missed[what] = cp.Variable(shape, nonneg=True)
        return self.missed[what]


def lagged(values: Expression, first: Floats) -> Expression:
    """Gives each period the value of the one before it."""
    periods = values.shape[1]
    return values @ sparse.eye(periods, k=1) + first * np.eye(1, periods)
