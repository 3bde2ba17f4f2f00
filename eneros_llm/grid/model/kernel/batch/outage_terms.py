"""What the loss of a branch, or a change in which nodes hold their voltage, does to a batch."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from eneros_llm.domain import Ref
from eneros_llm.grid.model.kernel.arrays import Complexes, Flags, Ints
from eneros_llm.grid.model.kernel.batch.chord import Linearised, Term
from eneros_llm.grid.model.kernel.batch.inverse import Steps
from eneros_llm.grid.model.kernel.case import KernelCase

_TWO_PORTS = ("line", "trafo", "impedance")
_DIFFERENCES = np.array([[1.0, -1, 0, 0], [0, 0, 1, -1], [0, 0, 0, 1]])
"""A branch's powers depend on the angle and the magnitude across it, and on one magnitude."""


class BranchLoss:
    """The loss of one circuit that is closed at both ends, which is a change of rank three."""

    def __init__(
        self, intact: Linearised, branches: Ints, held: Flags, earlier: Sequence[Term]
    ) -> None:
        """Finds the steps that the branches' powers cause, and their weights by Woodbury's rule."""
        circuit, count = intact.case.circuit, len(branches)
        self._ends, self._each = circuit.layout.near[:, branches], np.arange(count)
        self._touched = np.vstack([self._ends, self._ends + circuit.layout.size])
        charging = circuit.model.charging[:, branches] / circuit.model.base_mva
        self._own, self._mutual = circuit.own[:, branches] + charging, circuit.mutual[:, branches]
        # A side that the outage cuts off keeps its rows, which holds the matrix regular.
        free = ~held[self._touched, self._each]
        self._responses = np.empty((3, *held.shape), intact.inverse.dtype)
        error = np.zeros(held.shape, intact.inverse.dtype)
        for response, slope in zip(self._responses, self._slopes(intact.voltage), strict=True):
            error[self._touched, self._each] = np.vstack([slope.real, slope.imag]) * free
            response[:] = intact.inverse.solve(error)
            for term in earlier:
                term.correct(response, error)
        at_ends = self._responses[:, self._touched, self._each].T
        self._gain = np.linalg.inv(np.eye(3) - _DIFFERENCES @ at_ends) @ _DIFFERENCES

    @staticmethod
    def places(case: KernelCase) -> dict[Ref, int]:
        """Returns the branch of each element whose loss is of this kind."""
        circuit, branches = case.circuit, case.circuit.model.branches
        single = case.cells["parallel"][branches.owner] == 1
        fits = (single & circuit.through & np.not_equal(*circuit.layout.near)).tolist()
        firsts = branches.first.items()
        return {ref: at for ref, at in firsts if fits[at] and ref.element in _TWO_PORTS}

    def first_step(self) -> Steps:
        """Returns the step from the intact grid, where the mismatch is half of the last slope."""
        step: Steps = -0.5 * self._responses[2]
        self.correct(step, step)
        return step

    def adjust(self, surplus: Complexes, voltage: Complexes) -> None:
        at_ends = voltage[self._ends, self._each]
        current = self._own * at_ends + self._mutual * at_ends[::-1]
        surplus[self._ends, self._each] -= at_ends * current.conj()

    def correct(self, step: Steps, error: Steps) -> None:
        weights = np.einsum("jkl,lj->kj", self._gain, step[self._touched, self._each], order="C")
        step += np.einsum("kij,kj->ij", self._responses, weights.astype(step.dtype))

    def keep(self, columns: Ints) -> None:
        self._each, self._gain = np.arange(len(columns)), self._gain[columns]
        self._ends, self._touched, self._own, self._mutual, self._responses = (
            values.take(columns, axis=-1)
            for values in (self._ends, self._touched, self._own, self._mutual, self._responses)
        )

    def _slopes(self, intact: Complexes) -> list[Complexes]:
        """Differentiates the power into both ends by each of the three `_DIFFERENCES`."""
        voltage = intact[self._ends]
        across = voltage * (self._mutual * voltage[::-1]).conj()
        own = np.abs(voltage) ** 2 * self._own.conj()
        return [across * [[1j], [-1j]], across + own * [[2], [0]], 2 * (across + own)]


class Border:
    """The row and the column that each of some nodes adds to a Jacobian when its control changes.

    A node that stops holding its voltage adds its magnitude and its Q. One that holds it again
    adds the Q that this takes, and the equation that its magnitude stays.
    """

    def __init__(self, intact: Linearised, nodes: Ints) -> None:
        self.intact, self.places = intact, nodes + len(intact.voltage)
        self.is_held = intact.held[self.places]
        whole, plain = intact.jacobian, np.flatnonzero(~self.is_held)
        number = np.full(len(intact.held), -1)
        number[self.places[self.is_held]] = np.flatnonzero(self.is_held)

        def lines(along: Ints, across: Ints) -> sparse.csr_matrix:
            own = number[along] >= 0
            at = np.r_[number[along[own]], plain], np.r_[across[own], self.places[plain]]
            values = np.r_[whole.data[own], np.ones(len(plain))]
            return sparse.csr_matrix((values, at), (len(nodes), len(number)), intact.inverse.dtype)

        self.rows, self.columns = lines(whole.row, whole.col), lines(whole.col, whole.row)


class ControlChange:
    """The nodes that hold their voltage in an outage and not in the intact grid, or the reverse."""

    def __init__(self, border: Border, changed: Flags) -> None:
        """`changed` has a row of the border's nodes for each outage."""
        nodes = np.flatnonzero(changed.any(axis=0))
        self._places, self._rows = border.places[nodes], border.rows[nodes]
        self._responses = border.intact.inverse.solve(border.columns[nodes].toarray().T)
        self._responses[self._places, np.arange(len(nodes))] -= border.is_held[nodes]
        schur, changed = -(self._rows @ self._responses), changed[:, nodes]
        # Each outage lists its own nodes first, and others fill its row up with a gain of zero.
        most = changed.sum(axis=1).max()
        self._own = np.argsort(~changed, axis=1, kind="stable")[:, :most]
        counts = np.take_along_axis(changed, self._own, axis=1)
        self._gain = np.zeros((len(changed), most, most))
        for count in np.unique(sizes := counts.sum(axis=1)).tolist():
            own = self._own[sizes == count, :count]
            gain = np.linalg.inv(schur[own[:, :, None], own[:, None, :]])
            self._gain[sizes == count, :count, :count] = gain

    def adjust(self, surplus: Complexes, voltage: Complexes) -> None:
        """Leaves the powers as they are, since the circuit is the same."""

    def correct(self, step: Steps, error: Steps) -> None:
        residue = error[self._places] - self._rows @ step
        at, size = (self._own, np.arange(len(self._own))[:, None]), np.zeros_like(residue)
        size[at] = (self._gain @ residue[at][:, :, None])[:, :, 0]
        step -= self._responses @ size

    def keep(self, columns: Ints) -> None:
        self._own, self._gain = self._own[columns], self._gain[columns]
