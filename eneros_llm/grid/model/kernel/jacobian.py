"""The power flow's Jacobian at one set of voltages, factorised.

Its vectors hold a pair for each node: P and Q for a mismatch, and for a step the angle and the
relative magnitude. Viewed as complex numbers they need no unpacking.
"""

import atexit
import threading
import weakref
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from eneros_llm.concurrency import wait_for_jobs
from eneros_llm.grid.model.kernel.arrays import Complexes, Flags, Sparse, sum_at
from eneros_llm.grid.model.kernel.circuit import Circuit
from eneros_llm.grid.tables.columns import Floats

_EXIT_SECS = 1.0


class Jacobian:
    """A Jacobian for one thread, as SciPy frees factors only on the thread that made them."""

    def __init__(self, circuit: Circuit, voltage: Complexes) -> None:
        self.whole = derivatives(circuit.matrix, voltage)
        """With the rows and columns of what is held, too."""
        self._factors = self._factorise(circuit.free)

    @property
    def is_regular(self) -> bool:
        return bool(self._factors)

    def solve(self, errors: Floats) -> Floats:
        """The step for a mismatch, or for each row of them. What is held passes through."""
        steps: Floats = self._factors[0].solve(errors.T).T
        return steps

    def _factorise(self, free: Flags) -> list[Any]:
        lu = lu_factors(self.whole, free)
        return [lu] if lu else []


class LastingJacobian(Jacobian):
    """A Jacobian that any thread may use last. A thread of its own makes and frees it."""

    def _factorise(self, free: Flags) -> list[Any]:
        thread = _FactorThread(self.whole, free)
        weakref.finalize(self, thread.dropped.put, None)
        thread.start()
        return thread.made.result()


class _FactorThread(threading.Thread):
    def __init__(self, whole: Sparse, free: Flags) -> None:
        super().__init__(name="eneros-factors", daemon=True)
        self._whole, self._free = whole, free
        self.made, self.dropped = Future[list[Any]](), SimpleQueue[None]()

    def run(self) -> None:
        try:
            kept = [*filter(None, [lu_factors(self._whole, self._free)])]
        except Exception as error:
            self.made.set_exception(error)
            return
        self.made.set_result(kept)
        self.dropped.get()
        kept.clear()


@atexit.register
def _free_factors() -> None:
    """Frees the threads' factors at exit, or SciPy would make Python end with status 120."""
    wait_for_jobs(_EXIT_SECS)
    for thread in threading.enumerate():
        if isinstance(thread, _FactorThread):
            thread.dropped.put(None)
            thread.join()


def interleave_pq(power: Complexes) -> Floats:
    """Returns the P and Q of each node in turn, along the last axis."""
    return np.ascontiguousarray(power).view(float)


def step_voltages(voltage: Complexes, step: Floats) -> Complexes:
    """The voltages less a step. Cayley's map turns them as `exp` would, and costs less."""
    half = np.ascontiguousarray(step).view(complex).conj() * 0.5j
    moved: Complexes = voltage * (1 - half) / (1 + half)
    return moved


def lu_factors(entries: Sparse, free: Flags) -> Any:
    """The LU factors of a COO matrix, with a unit row for what is held. None if it is singular."""
    kept, held = free[entries.row] & free[entries.col], np.flatnonzero(~free)
    values = np.concatenate([entries.data[kept], np.ones(len(held))])
    rows, columns = (np.concatenate([at[kept], held]) for at in (entries.row, entries.col))
    try:
        return splu(
            sparse.csc_matrix((values, (rows, columns)), entries.shape),
            permc_spec="MMD_AT_PLUS_A",
            diag_pivot_thresh=0.01,
            relax=1,  # no padding to dense blocks: a grid's matrix is too sparse to gain by it
            panel_size=1,
            options={"SymmetricMode": True},
        )
    except RuntimeError:
        return None


def derivatives(admittance: Sparse, voltage: Complexes) -> Sparse:
    """Returns the whole Jacobian as a COO matrix, with the rows and columns of what is held."""
    entries, nodes = admittance.tocoo(), np.arange(len(voltage))
    flows = voltage[entries.row] * (entries.data * voltage[entries.col]).conj()
    injected = sum_at(entries.row, flows, len(nodes))
    by_angle, by_size = 1j * np.concatenate([-flows, injected]), np.concatenate([flows, injected])
    row, column = (2 * np.concatenate([at, nodes]) for at in (entries.row, entries.col))
    values = np.concatenate([by_angle.real, by_angle.imag, by_size.real, by_size.imag])
    rows = np.concatenate([row, row + 1, row, row + 1])
    columns = np.concatenate([column, column, column + 1, column + 1])
    return sparse.coo_matrix((values, (rows, columns)), (2 * len(nodes),) * 2)
