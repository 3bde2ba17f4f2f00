"""What the loss of a branch, or of a node's voltage control, does to the equations of a batch."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from eneros_llm.concurrency import preemptible
from eneros_llm.concurrency.lazy import lazy
from eneros_llm.domain import Ref
from eneros_llm.grid.model.kernel.arrays import Complexes, Flags, Ints, Sparse
from eneros_llm.grid.model.kernel.case import KernelCase
from eneros_llm.grid.model.kernel.jacobian import Jacobian
from eneros_llm.grid.tables.columns import Floats

_TWO_PORTS = ("line", "trafo", "impedance")


class BranchLoss:
    """The loss of one circuit that is closed at both ends. It alters four rows of the Jacobian."""

    def __init__(self, case: KernelCase, branches: Ints, responses: Floats) -> None:
        """`responses` are what `respond` gives for these branches. `prepare` overwrites them."""
        circuit, self._response = case.circuit, responses
        self._ends, self._touched = circuit.layout.near[:, branches].T, _touched(case, branches)
        charging = circuit.model.charging[:, branches] / circuit.model.base_mva
        self._own = (circuit.own[:, branches] + charging).T
        self._mutual = circuit.mutual[:, branches].T

    @staticmethod
    def respond(case: KernelCase, branches: Ints, jacobian: Jacobian) -> Floats:
        """Returns the intact grid's step for a mismatch in each row that each branch alters."""
        picks = np.zeros((4, len(branches), len(case.circuit.free)))
        picks[np.arange(4)[:, None], np.arange(len(branches)), _touched(case, branches).T] = 1
        return np.stack([jacobian.solve(pick) for pick in preemptible(picks)], axis=1)

    @staticmethod
    def place(case: KernelCase, element: Ref) -> int | None:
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

    def prepare(
        self, earlier: "Sequence[Loss]", intact: Complexes, unknown: Flags, free: Flags
    ) -> None:
        """Finds each altered row's response and its weight in a step, by Woodbury's identity.

        `free` is what is still `unknown` once the dead nodes are left out.
        """
        touched, each = self._touched, np.arange(len(free))
        for loss, row in product(earlier, range(4)):
            loss.correct(self._response[:, row], each)
        # A side that the outage cuts off keeps its rows, which holds the matrix regular.
        rows, columns = (np.take_along_axis(flags, touched, axis=1) for flags in (free, unknown))
        change = -self._derivatives(intact) * rows[:, :, None] * columns[:, None, :]
        at_touched = np.take_along_axis(self._response, touched[:, None, :], axis=2).mT
        self._gain = np.linalg.pinv(np.eye(4) + change @ at_touched) @ change

    def correct(self, step: Floats, left: Ints) -> None:
        at_touched = np.take_along_axis(step, self._touched[left], axis=1)
        step -= (at_touched[:, None] @ self._gain[left].mT @ self._response[left])[:, 0]

    def _derivatives(self, intact: Complexes) -> Floats:
        """Differentiates P and Q into both ends by both ends' angles and relative magnitudes."""
        voltage = intact[self._ends]
        across = (voltage * (self._mutual * voltage[:, ::-1]).conj())[:, :, None]
        own = (2 * np.abs(voltage) ** 2 * self._own.conj())[:, :, None]
        by_angle, by_size = 1j * across * np.array([[1, -1], [-1, 1]]), across + own * np.eye(2)
        both = np.concatenate([by_angle, by_size], axis=2)
        return np.concatenate([both.real, both.imag], axis=1)


def _touched(case: KernelCase, branches: Ints) -> Ints:
    """Returns the Jacobian's rows of P and then of Q at each branch's two ends."""
    ends = case.circuit.layout.near[:, branches].T
    return np.hstack([2 * ends, 2 * ends + 1])


class Border:
    """The rows and columns that the voltages which machines hold would add to the Jacobian."""

    def __init__(self, jacobian: Jacobian, free: Flags) -> None:
        self._jacobian, self._free = jacobian, free
        self._responses: dict[int, Floats] = {}

    @lazy
    def _full_jacobian(self) -> tuple[Sparse, Sparse]:
        return self._jacobian.whole.tocsr(), self._jacobian.whole.T.tocsr()

    def at(self, places: Ints) -> tuple[Sparse, Floats, Floats]:
        """Returns the rows at `places`, each column's step, and their Schur complement."""
        whole, transposed = self._full_jacobian
        if new := [place for place in places.tolist() if place not in self._responses]:
            steps = self._jacobian.solve(transposed[new].toarray() * self._free)
            self._responses.update(zip(new, np.ascontiguousarray(steps), strict=True))
        rows, responses = whole[places], np.array([self._responses[at] for at in places.tolist()])
        corner = rows[:, places].toarray()
        rows.data *= self._free[rows.indices]
        return rows, responses, corner - rows @ responses.T


class ControlLoss:
    """The loss of voltage control at nodes, each of whose magnitudes becomes one more unknown."""

    def __init__(self, border: Border, released: Flags) -> None:
        """`released` has a row of nodes for each outage."""
        nodes = np.flatnonzero(released.any(axis=0))
        self._places, own = 2 * nodes + 1, released[:, nodes]
        self._rows, self._response, schur = border.at(self._places)
        both = own[:, :, None] & own[:, None, :]
        self._gain = np.linalg.inv(np.where(both, schur, np.eye(len(nodes)))) * both

    def correct(self, step: Floats, left: Ints) -> None:
        residue = step[:, self._places] - (self._rows @ step.T).T
        size = (self._gain[left] @ residue[:, :, None])[:, :, 0]
        step -= size @ self._response
        step[:, self._places] = size


Loss = BranchLoss | ControlLoss
