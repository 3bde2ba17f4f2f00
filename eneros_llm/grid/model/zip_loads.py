"""Solves a grid with voltage-dependent (ZIP) loads, each by its own shares.

pandapower gives the mean of its loads' shares to all the power at a bus, generation included.
So each such load is solved as a ward, which has a constant power and a constant impedance. A
constant current is split between the two, so that it and its slope are right at the last voltage
found. The error that is left is of the second order, and two or three solves remove it.
"""

from collections.abc import Callable

import numpy as np
import pandapower as pp
import pandas as pd

from eneros_llm.grid.tables.columns import VOLTAGE_DEPENDENCE, Floats, numbers

_TOLERANCE_PU = 1e-9
_MOST_SOLVES = 10

Solve = Callable[[pp.pandapowerNet], pp.pandapowerNet]
"""From a grid to a solved copy of it."""


def solve_zip_loads(net: pp.pandapowerNet, solve: Solve) -> pp.pandapowerNet:
    """A solved copy, whose results are those of the grid's own loads and wards."""
    dependent = np.any([numbers(net.load, column, 0) for column in VOLTAGE_DEPENDENCE], axis=0)
    if not dependent.any():
        return solve(net)
    loads, own_wards = net.load[dependent], len(net.ward)
    others = net.load.assign(in_service=net.load.in_service & ~dependent)
    others[VOLTAGE_DEPENDENCE] = 0.0
    power, impedance, current = _zip_parts(loads)
    vm_pu = np.ones(len(loads))
    for _ in range(_MOST_SOLVES):
        columns = np.vstack([power + current * vm_pu / 2, impedance + current / vm_pu / 2])
        added = pd.DataFrame(columns.T, columns=["ps_mw", "qs_mvar", "pz_mw", "qz_mvar"])
        added = added.assign(bus=loads.bus.to_numpy(), in_service=loads.in_service.to_numpy())
        wards = pd.concat([net.ward, added], ignore_index=True)
        solved = solve(pp.pandapowerNet({**net, "load": others, "ward": wards}))
        found = solved.res_bus.vm_pu.loc[loads.bus].fillna(1).to_numpy()
        error, vm_pu = np.abs(current) * (found - vm_pu) ** 2 / vm_pu / 2, found
        if error.max() < _TOLERANCE_PU * net.sn_mva:
            drawn = solved.res_ward[["p_mw", "q_mvar"]].iloc[own_wards:].fillna(0)
            solved.res_load.loc[loads.index, drawn.columns] = drawn.to_numpy()
            solved["res_ward"] = solved.res_ward.iloc[:own_wards].set_axis(net.ward.index)
            return solved
    raise pp.LoadflowNotConverged("the voltage-dependent loads do not settle")


def _zip_parts(loads: pd.DataFrame) -> tuple[Floats, Floats, Floats]:
    """Returns the constant power, impedance and current at 1 pu, each as rows of MW and Mvar."""
    whole = np.array([numbers(loads, "p_mw"), numbers(loads, "q_mvar")]) * numbers(loads, "scaling")
    impedance, current = (
        whole * [numbers(loads, f"const_{kind}_{axis}_percent", 0) / 100 for axis in "pq"]
        for kind in "zi"
    )
    return whole - impedance - current, impedance, current
