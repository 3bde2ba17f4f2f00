"""Many sets of powers for one circuit at once, on the Jacobian of one of them."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from eneros_llm.domain import Ref
from eneros_llm.grid.model.kernel.arrays import Flags, UnmodelledError
from eneros_llm.grid.model.kernel.batch.chord import Linearised
from eneros_llm.grid.model.kernel.blas import one_blas_thread
from eneros_llm.grid.model.kernel.case import KernelCase
from eneros_llm.grid.tables.columns import Floats


class Dispatches:
    """Solves a case for other values of some of its loads' and units' `p_mw` and `q_mvar`."""

    def __init__(self, near: Linearised, cells: Sequence[tuple[Ref, str]]) -> None:
        self._near, case, circuit = near, near.case, near.case.circuit
        places = [circuit.model.place(*cell) for cell in cells]
        self._own = np.array([case.cells[name][at] for name, at in places])
        nodes, mva = zip(*(case.injection(*place) for place in places), strict=True)
        shape, pu = (circuit.layout.size, len(cells)), np.array(mva) / circuit.model.base_mva
        self._to_power = sparse.csr_matrix((pu, (nodes, range(len(cells)))), shape, complex)
        self._gens = [n for n, (name, _) in enumerate(places) if name == "machine_p"]
        self._machines, self._gen_mw = [places[n][1] for n in self._gens], np.real(mva)[self._gens]

    @classmethod
    def of(cls, case: KernelCase, cells: Sequence[tuple[Ref, str]]) -> "Dispatches | None":
        """The solver for those cells, or None if the case has no solution to start from."""
        try:
            with one_blas_thread():
                return cls(Linearised(case), cells) if len(case.circuit.reference) else None
        except (UnmodelledError, np.linalg.LinAlgError):
            return None

    def solve(self, values: Floats) -> tuple[Floats, Floats, Flags]:
        """For each row of the cells' values, the readings, the losses, and whether it is solved."""
        near, case, moves = self._near, self._near.case, values - self._own
        power = self._to_power @ moves.T + case.power[:, None]
        start = np.repeat(near.voltage[:, None], len(values), axis=1)
        scheduled = np.tile(case.scheduled, (len(values), 1))
        scheduled[:, self._machines] += moves[:, self._gens] * self._gen_mw
        with np.errstate(all="ignore"), one_blas_thread():
            voltage, surplus, solved = near.converge(start, power, near.held[:, None])
        voltage[:, ~case.circuit.live] = 0
        current = case.currents(voltage)
        readings = case.readings(voltage, current, surplus, scheduled)
        return readings, case.losses_mw(voltage, current), solved
