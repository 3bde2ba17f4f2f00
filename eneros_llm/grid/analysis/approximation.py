"""The kernel's arrays for a grid that it does not model: the nearest grid that it does.

The stand-in has loads of constant power, and none of the devices with a control of their own.
`model_error` says how far it errs, so that a search on it can correct its aim.
"""

from contextlib import suppress
from functools import lru_cache

import numpy as np
import pandapower as pp

from eneros_llm.concurrency.quiet import quietly
from eneros_llm.domain import Ref
from eneros_llm.grid.model.kernel import KernelCase, Model, UnmodelledError
from eneros_llm.grid.model.kernel.model import CONTROLLED
from eneros_llm.grid.model.network import Network
from eneros_llm.grid.model.snapshot import Snapshot
from eneros_llm.grid.tables.columns import VOLTAGE_DEPENDENCE, Floats


def case_of(grid: Snapshot) -> KernelCase:
    """Returns the grid's kernel case, or else an approximate one, or raises `UnmodelledError`."""
    return grid.case or _approximate_case(grid.network).changed(grid.solved_values)


def model_error(grid: Snapshot) -> Floats:
    """Returns each true reading less the approximate one: zero if it is absent or exact."""
    if not grid.case:
        with suppress(UnmodelledError):
            if solution := case_of(grid).solution():
                return np.asarray(np.nan_to_num(grid.flow.readings - solution[0]))
    return np.zeros(len(grid.network.limits.rows))


def voltage_dependence(grid: Snapshot, load: Ref) -> list[complex]:
    """The MVA that a load draws at 1 pu as a constant impedance, and as a constant current."""
    z_p, z_q, i_p, i_q = (grid.value(load, column, 0) / 100 for column in VOLTAGE_DEPENDENCE)
    scaling = grid.value(load, "scaling", 1) * grid.value(load, "in_service")
    p_mw, q_mvar = (grid.value(load, column, 0) * scaling for column in ("p_mw", "q_mvar"))
    return [complex(z_p * p_mw, z_q * q_mvar), complex(i_p * p_mw, i_q * q_mvar)]


@lru_cache(8)
def _approximate_case(network: Network) -> KernelCase:
    net = network.filed
    fused = (net.switch.et == "b") & ~(net.switch.z_ohm > 0)
    simpler = {
        **{name: net[name].iloc[:0] for name in CONTROLLED if name in net},
        "load": net.load.assign(**dict.fromkeys(VOLTAGE_DEPENDENCE, 0.0)),
        "shunt": net.shunt.assign(step_dependency_table=False),
        "switch": net.switch.assign(in_ka=net.switch.in_ka.mask(fused)),
    }
    try:
        with quietly():
            model = Model(pp.pandapowerNet({**net, **simpler}), network.solver.options)
            return KernelCase.of(model)
    except Exception as error:  # pandapower's builders refuse a grid in many ways
        raise UnmodelledError(f"{error!s:.200}") from error
