"""A solved grid, and plain pandapower's way to one."""

import copy
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandapower as pp
import pandas as pd
from pandapower.results import reset_results
from pandapower.toolbox import compute_switch_flows

from eneros_llm.domain import Ref, checked
from eneros_llm.grid.limits import Limits
from eneros_llm.grid.numbering import compacted, take_results
from eneros_llm.grid.quiet import quietly
from eneros_llm.grid.ratings import restate_loading
from eneros_llm.grid.tables import ELEMENTS, SWITCHED, TERMINALS, Floats, numbers
from eneros_llm.grid.tap_models import with_true_taps

Values = Mapping[tuple[Ref, str], float]
"""The cells that differ from the grid's file."""

DIVERGES = "the power flow does not converge"


@dataclass(frozen=True)
class Flow:
    """A solved grid. `readings` follows `Limits.rows`, with NaN for what is dead or unsolved."""

    readings: Floats
    failure: str | None = None
    losses_mw: float = 0.0
    tables: Callable[[], Mapping[str, pd.DataFrame]] = field(default=dict, repr=False)
    """The kernel leaves pandapower's result tables to pandapower, until one is asked for."""

    @property
    def converged(self) -> bool:
        return self.failure is None

    @checked
    def table(self, element: str) -> pd.DataFrame:
        """A copy of pandapower's `res_<element>`; empty if there is no solution."""
        return self.tables().get(element, pd.DataFrame()).copy()


def write(table: pd.DataFrame, index: int, column: str, value: float) -> None:
    if not isinstance(value, bool) and table[column].dtype != float:
        table[column] = numbers(table, column)
    table.at[index, column] = value


def run_power_flow(net: pp.pandapowerNet, q_limits: bool = False) -> str | None:
    """Plain `runpp`, deaf to the file's own solver options. Returns why it failed, if it did."""
    options, net.user_pf_options = net.get("user_pf_options", {}), {}
    try:
        with quietly():
            _runpp(twin := compacted(with_true_taps(net)), q_limits)
            if net.switch.in_ka[net.switch.et == "b"].notna().any():
                with suppress(ValueError):  # switches in a ring share current in no defined way
                    compute_switch_flows(twin)
            take_results(net, twin)
            restate_loading(net)
    except pp.LoadflowNotConverged:
        failure = DIVERGES
    except Exception as error:  # a singular or inconsistent case, in pandapower's many ways
        failure = f"the power flow cannot be solved ({error!s:.200})"
    else:
        return None
    finally:
        net.user_pf_options = options
    reset_results(net)
    return failure


def _runpp(net: pp.pandapowerNet, q_limits: bool) -> None:
    """From pandapower's own start or, as MATPOWER does, from the voltages in the file."""
    solve = partial(pp.runpp, net, numba=False, lightsim2grid=False, enforce_q_lims=q_limits)
    try:
        solve()
    except pp.LoadflowNotConverged:
        vm_pu, va_degree = numbers(net.bus, "filed_vm_pu"), numbers(net.bus, "filed_va_degree")
        if not (vm_pu > 0).all() or not np.ptp(va_degree) > 0:
            raise
        solve(init_vm_pu=vm_pu, init_va_degree=va_degree)


def _angles(net: pp.pandapowerNet, name: str) -> pd.Series:
    """The degrees across each branch of a solved table. One that is out or open has none."""
    table, switch = net[name], net.switch
    near, far = (net.res_bus.va_degree.loc[table[end]].to_numpy() for end in TERMINALS[name])
    opened = switch.element[(switch.et.map(SWITCHED) == name) & ~switch.closed.astype(bool)]
    through = table.in_service.astype(bool) & ~table.index.isin(opened)
    return pd.Series((near - far + 180) % 360 - 180, table.index).where(through)


class Solver:
    """Keeps one working copy of the network, since copying costs a third of a solve."""

    def __init__(self, net: pp.pandapowerNet, limits: Limits) -> None:
        self._base, self._limits = net, limits
        self._net = copy.deepcopy(pp.pandapowerNet({**net, "profiles": {}}))
        self._lock = threading.Lock()

    @property
    def options(self) -> dict[str, Any]:
        """What `runpp` made of its defaults on the latest solve."""
        with self._lock:
            return dict(self._net.get("_options", {}))

    def solve(self, values: Values, q_limits: bool = False) -> Flow:
        with self._lock:
            net = self._net
            try:
                for (ref, column), value in values.items():
                    write(net[ref.element], ref.index, column, value)
                return self._solve(net, q_limits)
            finally:
                for table, column in {(ref.element, column) for ref, column in values}:
                    net[table][column] = self._base[table][column].copy()

    def _solve(self, net: pp.pandapowerNet, q_limits: bool) -> Flow:
        readings = np.full(len(self._limits.rows), np.nan)
        if not (net.ext_grid.in_service.any() or (net.gen.in_service & net.gen.slack).any()):
            return Flow(readings)  # a blackout has nothing to solve
        if failure := run_power_flow(net, q_limits):
            return Flow(readings, failure)
        tables = {name: net[f"res_{name}"].copy() for name in ELEMENTS if len(net[name])}
        for (table, column), rows in self._limits.blocks.items():
            if column == "angle_degree":
                limited = [ref.index for ref, _ in self._limits.rows[rows]]
                readings[rows] = _angles(net, table).loc[limited]
            elif table in tables:
                solved = numbers(tables[table].reindex(net[table].index), column)
                usable = np.isfinite(solved) & numbers(net[table], "in_service", 1).astype(bool)
                readings[rows] = np.where(usable, solved, np.nan)
        readings.flags.writeable = False
        losses = sum(tables[name].pl_mw.sum() for name in TERMINALS if name in tables)
        return Flow(readings, None, float(losses), lambda: tables)
