"""How readings move with setpoints, from one factorisation of the Jacobian."""

from collections.abc import Sequence

import numpy as np

from eneros_llm.domain import Ref
from eneros_llm.grid.model.kernel.arrays import UnmodelledError
from eneros_llm.grid.model.kernel.case import KernelCase
from eneros_llm.grid.model.kernel.jacobian import Jacobian, step_voltages
from eneros_llm.grid.model.kernel.newton import mismatch
from eneros_llm.grid.tables.columns import Floats

_NUDGE = {"p": 1e-4, "q": 1e-4, "machine_p": 1e-4, "vm": 1e-7}


def slopes(case: KernelCase, cells: Sequence[tuple[Ref, str]]) -> Floats:
    """Returns a row for each P, Q or voltage setpoint, of each reading's change per unit of it."""
    circuit, model, voltage = case.circuit, case.circuit.model, case.voltage
    if voltage is None or not (jacobian := Jacobian(circuit, voltage)).is_regular:
        raise UnmodelledError("slopes where there is no regular solution")
    # Row 0 is not nudged. It takes the same Newton step, so the solver's residue cancels.
    rows = len(cells) + 1
    nudged, power = np.tile(voltage, (rows, 1)), np.tile(case.power, (rows, 1))
    scheduled, nudges = np.tile(case.scheduled, (rows, 1)), np.empty((rows - 1, 1))
    for row, cell in enumerate(cells, 1):
        name, at = model.place(*cell)
        nudges[row - 1] = nudge = _NUDGE[name]
        if name == "vm":
            share = nudge * circuit.running[at] / case.cells[name][at]
            nudged[row, circuit.machine_node[at]] *= 1 + share
            continue
        node, mva = case.injection(name, at)
        power[row, node] += nudge * mva / model.base_mva
        if name == "machine_p":
            scheduled[row, at] += nudge * mva.real
    nudged = step_voltages(nudged, jacobian.solve(mismatch(circuit, nudged, power))) * circuit.live
    surplus = nudged * (circuit.matrix @ nudged.T).T.conj() - power
    readings = case.readings(nudged, case.currents(nudged), surplus, scheduled)
    return np.asarray((readings[1:] - readings[0]) / nudges)
