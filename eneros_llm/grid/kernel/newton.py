"""Newton's method: lightsim2grid's, on KLU, or else our own on SciPy's sparse LU."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from eneros_llm.grid.kernel.arrays import Complexes, Flags, Sparse, summed
from eneros_llm.grid.kernel.circuit import Circuit
from eneros_llm.grid.tables import Floats

TOLERANCE_PU = 1e-8
MAX_ITERATIONS = 10
"""As in `runpp`, so that both call the same cases divergent."""

Newton = Callable[[Circuit, Complexes, Complexes], Complexes | None]
"""From a start and the injections to the voltages, or to None."""


@cache
def fastest() -> Newton:
    try:
        from lightsim2grid.algorithm import NRSing_KLU
    except ImportError:
        return on_scipy

    def on_klu(circuit: Circuit, start: Complexes, power: Complexes) -> Complexes | None:
        if len(circuit.ref) == len(start):
            return start
        solver, weights = NRSing_KLU(), circuit.fed / circuit.fed.sum()
        buses = circuit.ref, weights, circuit.pv, circuit.pq
        if solver.compute_pf(circuit.matrix, start, power, *buses, MAX_ITERATIONS, TOLERANCE_PU):
            return np.array(solver.get_V())
        return None

    return on_klu


def on_scipy(circuit: Circuit, start: Complexes, power: Complexes) -> Complexes | None:
    voltage, free, size = start, unknowns(circuit), len(start)
    with np.errstate(all="ignore"):
        for left in range(MAX_ITERATIONS, -1, -1):
            error = stacked(voltage * (circuit.matrix @ voltage).conj() - power) * free
            worst = np.abs(error).max()
            if worst < TOLERANCE_PU:
                return voltage
            if not (left and np.isfinite(worst) and (lu := factorised(circuit, voltage))):
                break
            step = lu.solve(error)
            voltage = (abs(voltage) - step[size:]) * np.exp(1j * (np.angle(voltage) - step[:size]))
    return None


def unknowns(circuit: Circuit) -> Flags:
    """Which of the angles, and then of the magnitudes, are free."""
    free = np.zeros((2, circuit.layout.size), bool)
    free[0, circuit.pv] = free[:, circuit.pq] = True
    return free.ravel()


def stacked(power: Complexes) -> Floats:
    """P and then Q, along the last axis."""
    return np.concatenate([power.real, power.imag], axis=-1)


def factorised(circuit: Circuit, voltage: Complexes) -> Any:
    """The Jacobian's LU factors, with a unit row for what is held. None if it is singular."""
    entries, size, free = circuit.matrix.tocoo(), len(voltage), unknowns(circuit)
    nodes = np.arange(size)
    flows = voltage[entries.row] * (entries.data * voltage[entries.col]).conj()
    injected = summed(entries.row, flows, size)
    row, column = np.r_[entries.row, nodes], np.r_[entries.col, nodes]
    by_angle, by_size = 1j * np.r_[-flows, injected], np.r_[flows, injected] / abs(voltage[column])
    values = np.r_[stacked(by_angle), stacked(by_size)]
    rows = np.r_[row, row + size, row, row + size]
    columns = np.r_[column, column, column + size, column + size]
    kept = free[rows] & free[columns]
    return _lu(
        sparse.coo_matrix((values[kept], (rows[kept], columns[kept])), (2 * size,) * 2), free
    )


def dc_angles(circuit: Circuit, held: Floats, power: Floats) -> Floats:
    """The angles of a DC power flow, with those of the infeeds as in `held`."""
    layout, free = circuit.layout, unknowns(circuit)[: len(held)]
    both = np.array([circuit.dc_susceptance] * 2)
    matrix = layout.matrix(both, -both, np.zeros(len(layout.node), complex)).real
    shifted = summed(layout.near.ravel(), (both * circuit.shift * [[1], [-1]]).ravel(), len(held))
    mask, held = sparse.diags(free * 1.0), held * ~free
    lu = _lu(mask @ matrix @ mask, free)
    return held + lu.solve((power + shifted - matrix @ held) * free) if lu else held


def _lu(matrix: Sparse, free: Flags) -> Any:
    try:
        return splu(
            (matrix + sparse.diags(~free * 1.0)).tocsc(),
            permc_spec="MMD_AT_PLUS_A",
            diag_pivot_thresh=0.01,
            options={"SymmetricMode": True},
        )
    except RuntimeError:
        return None
