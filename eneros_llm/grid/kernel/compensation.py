"""Many single branch outages at once, on one factorisation of the intact grid's Jacobian.

A branch touches four rows of the Jacobian, so its loss is a correction of rank four (Woodbury).
Only the steps use that fixed Jacobian. The mismatch is exact, and is driven to Newton's tolerance.
"""

import threading
from typing import Any

import numpy as np

from eneros_llm.domain import Ref
from eneros_llm.grid.kernel.arrays import Complexes, Flags, Ints, UnmodelledError
from eneros_llm.grid.kernel.case import PLAUSIBLE_PU, Case
from eneros_llm.grid.kernel.newton import TOLERANCE_PU, factorised, stacked, unknowns
from eneros_llm.grid.tables import Floats

_MAX_STEPS = 25
_TWO_PORTS = ("line", "trafo", "impedance")


class Compensation:
    def __init__(self, case: Case, voltage: Complexes) -> None:
        self._case, self._circuit, self._voltage = case, case.circuit, voltage
        self._free = unknowns(case.circuit)
        self._rows = case.circuit.matrix.tocsr()
        self._own = threading.local()

    @classmethod
    def of(cls, case: Case) -> "Compensation | None":
        """None if the intact grid has no solution to start from."""
        try:
            return None if case.voltage is None else cls(case, case.voltage)
        except UnmodelledError:
            return None

    def branch(self, element: Ref) -> int | None:
        """The element's branch, if it is one circuit between two nodes, closed at both ends."""
        circuit, branches = self._circuit, self._circuit.model.branches
        if element.element not in _TWO_PORTS:
            return None
        branch = branches.first[element]
        single = self._case.cells["parallel"][branches.owner[branch]] == 1
        one, other = circuit.layout.near[:, branch]
        return branch if single and one != other and circuit.through[branch] else None

    def solve(self, branches: Ints) -> tuple[Floats, Flags]:
        """Readings, a row for each branch's outage, and which of the rows have converged."""
        circuit, each = self._circuit, np.arange(len(branches))
        live = np.array([self._live_without(branch) for branch in branches])
        with np.errstate(all="ignore"):
            voltage, solved = self._iterate(branches, np.tile(live, 2) & self._free)
            solved &= np.abs(voltage).min(axis=1) > PLAUSIBLE_PU
            voltage *= live
            current = self._case.currents(voltage)
            current[each, branches] = current[each, branches + len(circuit.through)] = 0
            return self._case.readings(voltage, current, self._surplus(voltage, branches)), solved

    def _live_without(self, branch: int) -> Flags:
        through = self._circuit.through.copy()
        through[branch] = False
        return self._circuit.layout.reached(through, self._circuit.fed)

    def _iterate(self, branches: Ints, free: Flags) -> tuple[Complexes, Flags]:
        size, count = len(self._voltage), len(branches)
        voltage, solved = np.tile(self._voltage, (count, 1)), np.zeros(count, bool)
        if not (lu := self._factors()):
            return voltage, solved
        ends = self._circuit.layout.near[:, branches].T
        touched = np.hstack([ends, ends + size])
        response, gain = self._correction(lu, branches, touched, free)
        angle, magnitude = np.angle(voltage), np.abs(voltage)
        left, last = np.arange(count), np.full(count, np.inf)
        for _ in range(_MAX_STEPS):
            error = stacked(self._surplus(voltage[left], branches[left])) * free[left]
            worst = np.abs(error).max(axis=1)
            solved[left[worst < TOLERANCE_PU]] = True
            # One that stops closing in is left to Newton's method proper.
            going = (worst >= TOLERANCE_PU) & (worst < 2 * last)
            left, error, last = left[going], error[going], worst[going]
            if not len(left):
                break
            step = lu.solve(error.T).T
            weights = gain[left] @ np.take_along_axis(step, touched[left], axis=1)[..., None]
            for row, outage in enumerate(left):
                step[row] -= weights[row, :, 0] @ response[outage]
            step *= free[left]
            angle[left] -= step[:, :size]
            magnitude[left] -= step[:, size:]
            voltage[left] = magnitude[left] * np.exp(1j * angle[left])
        return voltage, solved

    def _correction(self, lu: Any, branches: Ints, touched: Ints, free: Flags) -> tuple[Any, Any]:
        """The intact grid's response to each touched row, and its weight in a step."""
        count, unit = len(branches), np.eye(4)
        picks = np.zeros((4 * count, len(self._free)))
        picks[np.arange(4 * count), touched.ravel()] = 1
        response = lu.solve(picks.T).T.reshape(count, 4, -1)
        # A side that the outage cuts off keeps its rows, which holds the matrix regular.
        rows = np.take_along_axis(free, touched, axis=1)[:, :, None]
        change = -self._branch_jacobians(branches) * rows * self._free[touched][:, None, :]
        at_touched = np.take_along_axis(response, touched[:, None, :], axis=2).transpose(0, 2, 1)
        return response, np.linalg.pinv(unit + change @ at_touched) @ change

    def _branch_jacobians(self, branches: Ints) -> Floats:
        """P and Q into both ends, by the angles and the magnitudes of both ends."""
        circuit = self._circuit
        voltage = self._voltage[circuit.layout.near[:, branches]].T
        size = np.abs(voltage)
        across = voltage * (circuit.mutual[:, branches].T * voltage[:, ::-1]).conj()
        own = 2 * size * circuit.own[:, branches].T.conj()
        by_angle = 1j * across[:, :, None] * np.array([[1, -1], [-1, 1]])
        by_size = across[:, :, None] / size[:, None, :] + own[:, :, None] * np.eye(2)
        both = np.concatenate([by_angle, by_size], axis=2)
        return np.concatenate([both.real, both.imag], axis=1)

    def _surplus(self, voltage: Complexes, branches: Ints) -> Complexes:
        circuit, each = self._circuit, np.arange(len(branches))
        injected = (self._rows @ voltage.T).T
        ends = circuit.layout.near[:, branches]
        at_ends = voltage[each, ends]
        lost = circuit.own[:, branches] * at_ends + circuit.mutual[:, branches] * at_ends[::-1]
        injected[each, ends] -= lost
        surplus: Complexes = voltage * injected.conj() - self._case.power
        return surplus

    def _factors(self) -> Any:
        """One for each thread, as SciPy does not promise that factors can be shared."""
        if not hasattr(self._own, "lu"):
            self._own.lu = factorised(self._circuit, self._voltage)
        return self._own.lu
