"""The inverse of a sparse matrix, as a few products that each serve many right-hand sides.

SuperLU substitutes for one vector after another. Here the factors' rows are sorted into stages
whose own triangles are inverted, and the last rows, which have filled in, are inverted densely.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from eneros_llm.grid.model.kernel.arrays import Flags, Ints, Sparse
from eneros_llm.grid.model.kernel.jacobian import lu_factors

Steps = NDArray[np.floating[Any]]
"""Steps or mismatches, in the precision of an `Inverse`."""

_ALL_DENSE_ROWS = 260
_DENSE_ROWS = 120
_FIRST_STAGES, _STAGE_LEVELS = (4, 12), 32
"""The first levels have the most rows. A stage's inverse fills in with the levels that it spans."""
_SINGLE_CONDITION = 2e3
"""Up to this estimate, single precision slows no iteration, and halves its traffic to memory."""


class Inverse:
    """The inverse of a matrix's free rows and columns. Any thread may use it."""

    def __init__(self, entries: Sparse, free: Flags) -> None:
        """Inverts a COO matrix, and raises a LinAlgError if it is singular."""
        unknowns, place = np.flatnonzero(free), np.cumsum(free) - 1
        kept, size = free[entries.row] & free[entries.col], len(unknowns)
        at = place[entries.row[kept]], place[entries.col[kept]]
        matrix = sparse.coo_matrix((entries.data[kept], at), (size, size))
        self._stages: list[tuple[slice, Sparse | None, Any]] = []
        """Each one's rows, the matrix of what they need of others, and their own inverse."""
        if size <= _ALL_DENSE_ROWS:
            rows = columns = np.arange(size)
            self._stages.append((slice(size), None, np.linalg.inv(matrix.toarray())))
        else:
            rows, columns = self._stage(matrix)
        # One more row holds the zero that every held unknown is given.
        self._taken, self._given = np.append(unknowns[rows], 0), np.full(len(free), size)
        self._given[unknowns] = columns
        largest_step = np.abs(self.solve(np.ones((len(free), 1)))).max()
        condition = largest_step * np.abs(matrix.data).max(initial=0) / max(size, 1)
        self.dtype = dtype = np.float32 if condition < _SINGLE_CONDITION else np.float64
        self._stages = [
            (rows, others if others is None else others.astype(dtype), own.astype(dtype))
            for rows, others, own in self._stages
        ]

    def solve(self, errors: Steps) -> Steps:
        """Returns the step for each column of mismatches. It is zero for what is held."""
        x = errors.take(self._taken, axis=0)
        x[-1] = 0
        for rows, others, own in self._stages:
            if others is not None:
                x[rows] -= others @ x
            x[rows] = own @ x[rows]
        return x.take(self._given, axis=0)

    def _stage(self, matrix: Sparse) -> tuple[Ints, Ints]:
        """Builds the stages. Returns the row that each place takes, and each column's place."""
        size = matrix.shape[0]
        if not (lu := lu_factors(matrix, np.ones(size, bool))):
            raise np.linalg.LinAlgError
        level = _levels((abs(lu.L) + abs(lu.U.T)).tocsr())
        order = np.argsort(level, kind="stable")
        place, sparse_rows = np.argsort(order), size - _DENSE_ROWS
        tops = [*_FIRST_STAGES, *range(_STAGE_LEVELS, level.max(), _STAGE_LEVELS)]
        starts = np.minimum(np.searchsorted(level[order], tops), sparse_rows)
        bounds = np.unique([0, *starts, sparse_rows, size]).tolist()
        stage = np.searchsorted(bounds, place, side="right")
        (own_l, rest_l), (own_u, rest_u) = (_split(f.tocoo(), place, stage) for f in (lu.L, lu.U))
        head, tail = slice(sparse_rows), slice(sparse_rows, size)
        dense = np.linalg.inv(own_l[tail, tail].toarray() @ own_u[tail, tail].toarray())
        lower, upper = (_triangle_inverse(own[head, head]) for own in (own_l, own_u))
        spans = [slice(*ends) for ends in pairwise(bounds[:-1])]
        self._stages += [(s, rest_l[s] if s.start else None, lower[s, s]) for s in spans]
        self._stages.append((tail, rest_l[tail], dense))
        self._stages += [(s, rest_u[s], upper[s, s]) for s in reversed(spans)]
        return np.argsort(lu.perm_r)[order], place[lu.perm_c]


def _levels(lower: Sparse) -> Ints:
    """Numbers each row of a triangular pattern one higher than all the rows that it needs."""
    level, needs = [-1] * lower.shape[0], lower.indices.tolist()
    for row, (start, end) in enumerate(pairwise(lower.indptr.tolist())):
        level[row] = 1 + max(map(level.__getitem__, needs[start:end]))
    return np.array(level)


def _split(factor: Sparse, place: Ints, stage: Ints) -> list[Sparse]:
    """Reorders a factor, and parts its entries within the stages from those between them."""
    within, size = stage[factor.row] == stage[factor.col], len(place)
    rows, columns = place[factor.row], place[factor.col]
    return [
        sparse.csr_matrix((factor.data[part], (rows[part], columns[part])), (size, size + 1))
        for part in (within, ~within)
    ]


def _triangle_inverse(triangle: Sparse) -> Sparse:
    """Inverts a triangular matrix by its Neumann series, which ends, doubling the terms in turn."""
    diagonal = triangle.diagonal()
    inverse = sparse.diags(1 / diagonal, format="csr")
    power = inverse @ (sparse.diags(diagonal) - triangle)
    while power.nnz:
        inverse, power = inverse + power @ inverse, power @ power
    return inverse
