"""Newton's method: lightsim2grid's, on KLU, or else our own on SciPy's sparse LU."""

from collections.abc import Callable
from functools import cache

import numpy as np

from eneros_llm.grid.model.kernel.arrays import Complexes, sum_at
from eneros_llm.grid.model.kernel.circuit import Circuit
from eneros_llm.grid.model.kernel.jacobian import Jacobian, interleave_pq, lu_factors, step_voltages
from eneros_llm.grid.tables.columns import Floats

TOLERANCE_PU = 1e-8
MAX_ITERATIONS = 10
"""As in `runpp`, so that both call the same cases divergent."""
_CHORD_RATE = 0.25

Newton = Callable[[Circuit, Complexes, Complexes], Complexes | None]
"""From a start and the injections to the voltages, or to None."""


@cache
def best_solver() -> Newton:
    try:
        from lightsim2grid.algorithm import NRSing_KLU
    except ImportError:
        return solve_scipy

    def solve_klu(circuit: Circuit, start: Complexes, power: Complexes) -> Complexes | None:
        if len(circuit.ref) == len(start):
            return start
        solver, weights = NRSing_KLU(), circuit.fed / circuit.fed.sum()
        buses = circuit.ref, weights, circuit.pv, circuit.pq
        if solver.compute_pf(circuit.matrix, start, power, *buses, MAX_ITERATIONS, TOLERANCE_PU):
            return np.array(solver.get_V())
        return None

    return solve_klu


def solve_scipy(circuit: Circuit, start: Complexes, power: Complexes) -> Complexes | None:
    voltage = start
    with np.errstate(all="ignore"):
        for left in range(MAX_ITERATIONS, -1, -1):
            error = mismatch(circuit, voltage, power)
            worst = np.abs(error).max()
            if worst < TOLERANCE_PU:
                return voltage
            if not (left and np.isfinite(worst)):
                break
            if not (jacobian := Jacobian(circuit, voltage)).is_regular:
                break
            step = jacobian.solve(error)
            voltage = voltage * (1 - step[1::2]) * np.exp(-1j * step[::2])
    return None


def solve_chord(
    jacobian: Jacobian, circuit: Circuit, start: Complexes, power: Complexes
) -> Complexes | None:
    """Solves with a nearby solution's Jacobian, or returns None once a new one would be quicker."""
    voltage, last = start, np.inf
    with np.errstate(all="ignore"):
        while True:
            error = mismatch(circuit, voltage, power)
            worst = np.abs(error).max()
            if worst < TOLERANCE_PU:
                return voltage
            if not (worst < _CHORD_RATE * last and jacobian.is_regular):
                return None
            voltage, last = step_voltages(voltage, jacobian.solve(error)), worst


def mismatch(circuit: Circuit, voltage: Complexes, power: Complexes) -> Floats:
    """Returns the power mismatch of the free equations, for one row of voltages or for many."""
    return interleave_pq(voltage * (circuit.matrix @ voltage.T).T.conj() - power) * circuit.free


def dc_angles(circuit: Circuit, held: Floats, power: Floats) -> Floats:
    """The angles of a DC power flow, with those of the infeeds as in `held`."""
    layout, free = circuit.layout, circuit.free[::2]
    both = np.array([circuit.dc_susceptance] * 2)
    matrix = layout.matrix(both, -both, np.zeros(len(layout.node), complex)).real
    shifted = sum_at(layout.near.ravel(), (both * circuit.shift * [[1], [-1]]).ravel(), len(held))
    lu, held = lu_factors(matrix.tocoo(), free), held * ~free
    return held + lu.solve((power + shifted - matrix @ held) * free) if lu else held
