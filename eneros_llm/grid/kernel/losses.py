"""What the loss of a branch or of a generator does to the equations, for a batch of outages."""

from collections.abc import Callable

import numpy as np

from eneros_llm.domain import Ref
from eneros_llm.grid.kernel.arrays import Complexes, Flags, Ints, Sparse
from eneros_llm.grid.kernel.case import Case
from eneros_llm.grid.tables import Floats

_TWO_PORTS = ("line", "trafo", "impedance")

Solve = Callable[[Floats], Floats]
"""From a mismatch for each outage of the batch to its step, with the losses before this one."""


class BranchLoss:
    """One circuit between two nodes, closed at both ends. It alters four rows of the Jacobian."""

    def __init__(self, case: Case, branches: Ints) -> None:
        circuit, self.branches = case.circuit, branches
        self._ends, self._intact_free = circuit.layout.near[:, branches].T, circuit.free
        self._own, self._mutual = circuit.own[:, branches].T, circuit.mutual[:, branches].T
        self._touched = np.hstack([2 * self._ends, 2 * self._ends + 1])

    @staticmethod
    def place(case: Case, element: Ref) -> int | None:
        circuit, branches = case.circuit, case.circuit.model.branches
        if element.element not in _TWO_PORTS:
            return None
        branch = branches.first[element]
        single = case.cells["parallel"][branches.owner[branch]] == 1
        one, other = circuit.layout.near[:, branch]
        return branch if single and one != other and circuit.through[branch] else None

    def adjust(self, surplus: Complexes, voltage: Complexes, left: Ints) -> None:
        at = np.arange(len(left))[:, None], self._ends[left]
        current = self._own[left] * voltage[at] + self._mutual[left] * voltage[at][:, ::-1]
        surplus[at] -= voltage[at] * current.conj()

    def prepare(self, solve: Solve, intact: Complexes, free: Flags) -> None:
        """Woodbury's identity: the response to each altered row, and its weight in a step."""
        touched, picks = self._touched, np.zeros((4, *free.shape))
        picks[np.arange(4)[:, None], np.arange(len(free)), touched.T] = 1
        self._response = np.stack([solve(pick) for pick in picks], axis=1)
        # A side that the outage cuts off keeps its rows, which holds the matrix regular.
        rows = np.take_along_axis(free, touched, axis=1)[:, :, None]
        change = -self._derivatives(intact) * rows * self._intact_free[touched][:, None, :]
        at_touched = np.take_along_axis(self._response, touched[:, None, :], axis=2).mT
        self._gain = np.linalg.pinv(np.eye(4) + change @ at_touched) @ change

    def correct(self, step: Floats, left: Ints) -> None:
        at_touched = np.take_along_axis(step, self._touched[left], axis=1)
        step -= (at_touched[:, None] @ self._gain[left].mT @ self._response[left])[:, 0]

    def _derivatives(self, intact: Complexes) -> Floats:
        """P and Q into both ends, by the angles and the relative magnitudes of both ends."""
        voltage = intact[self._ends]
        across = (voltage * (self._mutual * voltage[:, ::-1]).conj())[:, :, None]
        own = (2 * np.abs(voltage) ** 2 * self._own.conj())[:, :, None]
        by_angle, by_size = 1j * across * np.array([[1, -1], [-1, 1]]), across + own * np.eye(2)
        both = np.concatenate([by_angle, by_size], axis=2)
        return np.concatenate([both.real, both.imag], axis=1)


class GeneratorLoss:
    """A generator that holds its node's voltage alone. That magnitude becomes one more unknown."""

    def __init__(self, case: Case, machines: Ints) -> None:
        self.nodes = case.circuit.machine_node[machines]
        self._released = 2 * self.nodes + 1
        self._p_pu = case.scheduled[machines] / case.circuit.model.base_mva

    @staticmethod
    def place(case: Case, element: Ref) -> int | None:
        if element.element != "gen":
            return None
        circuit, machine = case.circuit, case.circuit.model.place(element, "p_mw")[1]
        node = circuit.machine_node[machine]
        alone = np.count_nonzero(circuit.running & (circuit.machine_node == node)) == 1
        return machine if circuit.running[machine] and alone and not circuit.fed[node] else None

    def adjust(self, surplus: Complexes, voltage: Complexes, left: Ints) -> None:
        surplus[np.arange(len(left)), self.nodes[left]] += self._p_pu[left]

    def prepare(self, solve: Solve, whole: Sparse, free: Flags, live: Flags) -> None:
        """Borders the Jacobian with the magnitude's row and column, and marks it in `free`."""
        each, released = np.arange(len(free)), self._released
        rows, columns = (side.tocsr()[released].toarray() for side in (whole, whole.T))
        self._rows, self._response = rows * free, solve(columns * free) * free
        free[each, released] = fed = live[each, self.nodes]
        self._gain = fed / (rows[each, released] - np.vecdot(self._rows, self._response))

    def correct(self, step: Floats, left: Ints) -> None:
        at = np.arange(len(left)), self._released[left]
        size = (step[at] - np.vecdot(self._rows[left], step)) * self._gain[left]
        step -= size[:, None] * self._response[left]
        step[at] = size
