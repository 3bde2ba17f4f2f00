"""The Newton matrix's LDL factors, which solve for a step and tell whether it seeks a minimum."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from scipy.sparse import csc_matrix
from scipy.sparse.linalg import splu

from eneros_llm.grid import Floats
from eneros_llm.grid.model.kernel.arrays import Sparse
from eneros_llm.planning.opf.solver.program import Pattern

_PRIMAL_SHIFT, _DUAL_SHIFT = 1e-9, 1e-8
"""The shifts that make factors without pivoting stable. Refinement takes their error out again."""
_LEAST_ROW = 1e-3
_REFINEMENTS = 5
_RESIDUAL = 1e-9
"""The error that a solution may leave, as a share of the largest number that it was solved for."""
_BALANCE_RESIDUAL = 1e-9
"""The error that it may leave in a balance, however large the gradients are."""

Solve = Callable[[Floats], Floats]


class Factors:
    """Factorises the matrices of one pattern in turn, with one ordering for them all."""

    def __init__(self, pattern: Pattern) -> None:
        rows, self._variables = pattern.rows, len(pattern.free)
        columns = np.repeat(np.arange(pattern.size), np.diff(pattern.starts))
        self._upper = np.flatnonzero(rows <= columns)
        starts = np.searchsorted(columns[self._upper], np.arange(pattern.size + 1))
        shape = pattern.size, pattern.size
        self._triangle = csc_matrix((np.ones(len(self._upper)), rows[self._upper], starts), shape)
        self._ldl: Any = None

    def solver(self, matrix: Sparse, price: float) -> Solve | None:
        """Returns the matrix's solver, or None if its step would lead to a saddle or a maximum.

        It leads to a minimum if there is a positive pivot for each variable. `price` is the size
        of a typical multiplier. The solver is good until the next call.
        """
        import qdldl  # type: ignore[import-not-found]

        triangle, count = self._triangle, self._variables
        largest = np.maximum.reduceat(np.abs(matrix.data), matrix.indptr[count:-1])
        diagonal, triangle.data = triangle.indptr[1:] - 1, matrix.data[self._upper]
        triangle.data[diagonal[:count]] += _PRIMAL_SHIFT * price
        triangle.data[diagonal[count:]] -= _DUAL_SHIFT / price * np.maximum(largest, _LEAST_ROW)
        try:
            if self._ldl:
                self._ldl.update(triangle, upper=True)
            else:
                self._ldl = qdldl.Solver(triangle, upper=True)
        except RuntimeError:  # a pivot is zero
            return None
        if np.count_nonzero(self._ldl.factors()[1] > 0) < count:
            return None
        return _refined(matrix, self._ldl.solve, count)


def _refined(matrix: Sparse, rough: Solve, variables: int) -> Solve:
    """Refines rough solutions, and turns to pivoted LU factors where that does not settle."""

    @cache
    def pivoted() -> Any:
        try:
            return splu(matrix, relax=1, panel_size=1)
        except RuntimeError:  # it is singular
            return None

    def solve(wanted: Floats) -> Floats:
        found, allowed = rough(wanted), np.full(len(wanted), _RESIDUAL * np.abs(wanted).max())
        allowed[variables:] = min(allowed[0], _BALANCE_RESIDUAL)
        for _ in range(_REFINEMENTS):
            if (np.abs(lack := wanted - matrix @ found) <= allowed).all():
                return found
            found += rough(lack)
        return np.asarray(lu.solve(wanted)) if (lu := pivoted()) else found

    return solve
