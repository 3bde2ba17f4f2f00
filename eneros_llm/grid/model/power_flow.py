"""A solved grid, and plain pandapower's way to one."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandapower as pp
import pandas as pd
from pandapower.auxiliary import _init_runpp_options
from pandapower.results import reset_results
from pandapower.toolbox import compute_switch_flows
from pandapower.topology import create_nxgraph, unsupplied_buses

from eneros_llm.concurrency.lazy import lazy
from eneros_llm.concurrency.quiet import quietly
from eneros_llm.domain import Ref, checked
from eneros_llm.grid.model.kernel.starts import with_losses_spread
from eneros_llm.grid.model.limits import PAST_Q_LIMIT_MVAR, Limits
from eneros_llm.grid.model.tap_models import with_true_taps
from eneros_llm.grid.model.zip_loads import solve_zip_loads
from eneros_llm.grid.tables.columns import ELEMENTS, SWITCHED, TERMINALS, Floats, numbers
from eneros_llm.grid.tables.numbering import compacted, copy_results
from eneros_llm.grid.tables.ratings import restate_loading, with_charging_switched
from eneros_llm.i18n import Text

Values = Mapping[tuple[Ref, str], float]
"""The cells that differ from the grid's file."""

DIVERGES = Text("the power flow does not converge")


@dataclass(frozen=True)
class Flow:
    """A grid's power flow: whether it `converged`, its `losses_mw` and its result tables.

    `readings` follows `Limits.rows`, with NaN for what is dead or unsolved.
    """

    readings: Floats
    failure: str | None = None
    losses_mw: float = 0.0
    tables: Callable[[], Mapping[str, pd.DataFrame]] = field(default=dict, repr=False)
    """The kernel leaves pandapower's result tables to pandapower, until one is asked for."""
    passes_q_limits: bool = field(default=False, repr=False)
    """Of a flow that pandapower solved, whether holding the reactive limits would change it."""

    @property
    def converged(self) -> bool:
        return self.failure is None

    @checked
    def table(self, element: str) -> pd.DataFrame:
        """A copy of pandapower's `res_<element>`; empty if there is no solution.

        Args:
            element: The name of a table, such as `bus` or `line`.
        """
        return self.tables().get(element, pd.DataFrame()).copy()


def write_cells(tables: Mapping[str, pd.DataFrame], values: Values) -> None:
    """Writes the values into the tables. A column that is given a number becomes one of floats."""
    columns: dict[tuple[str, str], dict[int, float]] = {}
    for (ref, column), value in values.items():
        columns.setdefault((ref.element, column), {})[ref.index] = value
    for (name, column), cells in columns.items():
        table = tables[name]
        if all(isinstance(value, bool) for value in cells.values()):
            for index, value in cells.items():
                table.at[index, column] = value
        else:
            written = numbers(table, column)
            written[[*map(table.index.get_loc, cells)]] = [*cells.values()]
            table[column] = written


def run_power_flow(net: pp.pandapowerNet, q_limits: bool = False) -> str | None:
    """Runs plain `runpp` without the file's own options. Returns why it failed, if it did.

    Only the results of `net` are replaced. Its other tables are just read.
    """
    try:
        with quietly():
            twin = compacted(_without_blocked_links(with_charging_switched(with_true_taps(net))))
            solved = solve_zip_loads(twin, partial(_runpp, q_limits=q_limits))
            if net.switch.in_ka[net.switch.et == "b"].notna().any():
                with suppress(ValueError):  # switches in a ring share current in no defined way
                    compute_switch_flows(solved)
            copy_results(net, solved)
            restate_loading(net)
    except pp.LoadflowNotConverged:
        failure = DIVERGES
    except Exception as error:  # a singular or inconsistent case, in pandapower's many ways
        failure = Text("the power flow cannot be solved ({error!s:.200})", error=error)
    else:
        return None
    net["converged"] = False
    reset_results(net)
    return failure


def _without_blocked_links(net: pp.pandapowerNet) -> pp.pandapowerNet:
    """Blocks each DC line with a dead end, as pandapower would go on injecting at its live end."""
    links = net.dcline
    if not links.in_service.any():
        return net
    graph = create_nxgraph(net, include_dclines=False, include_vsc=False, include_line_dc=False)
    live = list(set(graph) - unsupplied_buses(net, graph))
    carries = links.in_service & links.from_bus.isin(live) & links.to_bus.isin(live)
    return pp.pandapowerNet({**net, "dcline": links.assign(in_service=carries)})


def _runpp(net: pp.pandapowerNet, q_limits: bool) -> pp.pandapowerNet:
    """A copy, solved from the first of the starts that leads to a solution."""
    solve = partial(pp.runpp, numba=False, lightsim2grid=False, enforce_q_lims=q_limits)
    for start in _starts(net):
        with suppress(pp.LoadflowNotConverged):
            solve(solved := _scratch_copy(net), **start)
            return solved
    raise pp.LoadflowNotConverged


def _starts(net: pp.pandapowerNet) -> Iterator[dict[str, Floats]]:
    """Yields pandapower's own start, the file's voltages as in MATPOWER, and the kernel's last."""
    yield {}
    vm_pu, va_degree = numbers(net.bus, "filed_vm_pu"), numbers(net.bus, "filed_va_degree")
    if (vm_pu > 0).all() and np.ptp(va_degree) > 0:
        yield {"init_vm_pu": vm_pu, "init_va_degree": va_degree}
    with suppress(pp.LoadflowNotConverged):  # with no iterations, it leaves its start in `V`
        pp.runpp(begun := _scratch_copy(net), numba=False, lightsim2grid=False, max_iteration=0)
    arrays = begun["_ppc"]["internal"]
    free = np.zeros((len(arrays["V"]), 2), bool)
    free[arrays["pv"], 0] = free[arrays["pq"]] = True
    spread = with_losses_spread(arrays["Ybus"], arrays["Sbus"], arrays["V"], free.ravel())
    if spread is not None:
        # The buses that are out or dead are numbered last, and any voltage does for them.
        voltage = spread.take(begun["_pd2ppc_lookups"]["bus"][net.bus.index], mode="clip")
        yield {"init_vm_pu": np.abs(voltage), "init_va_degree": np.angle(voltage, deg=True)}


def _scratch_copy(net: pp.pandapowerNet) -> pp.pandapowerNet:
    """A copy for one solve. pandapower adds rows for DC links, and leaves them if it raises.

    With no such link it only reads the empty tables, which are most.
    """
    has_links = len(net.dcline) or len(net.vsc_stacked)
    tables = {
        name: table.copy()
        for name, table in net.items()
        if isinstance(table, pd.DataFrame) and not name.startswith(("res_", "_empty_res_"))
        if has_links or len(table)
    }
    return pp.pandapowerNet({**net, **tables, "user_pf_options": {}})


def _angles(net: pp.pandapowerNet, name: str) -> pd.Series:
    """The degrees across each branch of a solved table. One that is out or open has none."""
    table, switch = net[name], net.switch
    near, far = (net.res_bus.va_degree.loc[table[end]].to_numpy() for end in TERMINALS[name])
    opened = switch.element[(switch.et.map(SWITCHED) == name) & ~switch.closed.astype(bool)]
    through = table.in_service.astype(bool) & ~table.index.isin(opened)
    return pd.Series((near - far + 180) % 360 - 180, table.index).where(through)


def _losses_mw(net: pp.pandapowerNet) -> float:
    """The losses in the branches and the DC lines."""
    names = (name for name in (*TERMINALS, "line_dc") if len(net[name]))
    losses = sum(net[f"res_{name}"].pl_mw.sum() for name in names)
    return float(losses + numbers(net.res_dcline, "pl_mw", 0) @ _carrying_links(net))


def _carrying_links(net: pp.pandapowerNet) -> np.ndarray:
    """Whether each DC line is in service with both ends live."""
    if net.dcline.empty:
        return np.zeros(0, bool)
    ends = [net.res_bus.vm_pu.loc[net.dcline[end]].notna() for end in ("from_bus", "to_bus")]
    return np.asarray(np.all(ends, axis=0) & (numbers(net.dcline, "in_service") > 0))


def _exceeds_q_limits(net: pp.pandapowerNet) -> bool:
    """Whether a running unit of a solved grid, other than a slack, is past a reactive limit."""

    def running(table: pd.DataFrame) -> np.ndarray:
        live = net.res_bus.vm_pu.loc[table.bus].notna().to_numpy()
        return np.asarray(live & (numbers(table, "in_service") > numbers(table, "slack", 0)))

    def passes(name: str, column: str) -> bool:
        table = net[name]
        limits = {sign: f"{side}_{column}" for sign, side in ((-1, "min"), (1, "max"))}
        if table.empty or table.columns.intersection([*limits.values()]).empty:
            return False
        q_mvar = numbers(table if name == "sgen" else net[f"res_{name}"], column)
        is_link = name == "dcline"
        q_mvar, on = (-q_mvar, _carrying_links(net)) if is_link else (q_mvar, running(table))
        beyond = (sign * (q_mvar - numbers(table, limit)) for sign, limit in limits.items())
        return any((mvar[on] > PAST_Q_LIMIT_MVAR).any() for mvar in beyond)

    links = (("dcline", "q_from_mvar"), ("dcline", "q_to_mvar"))
    return any(passes(*each) for each in (("gen", "q_mvar"), ("sgen", "q_mvar"), *links))


class Solver:
    """Solves states of one grid with plain pandapower. It keeps nothing from one to the next."""

    def __init__(self, net: pp.pandapowerNet, limits: Limits) -> None:
        self._base, self._limits = net, limits

    @lazy
    def options(self) -> dict[str, Any]:
        """The options that `runpp` works out from its defaults on this grid."""
        net, asked = _scratch_copy(self._base), inspect.signature(pp.runpp).parameters
        defaults = {name: asked[name].default for name in asked.keys() - {"net", "kwargs"}}
        _init_runpp_options(net, **defaults, numba=False, lightsim2grid=False)
        return dict(net["_options"])

    def solve(self, values: Values, q_limits: bool = False) -> Flow:
        changed = {name: self._base[name].copy() for name in {ref.element for ref, _ in values}}
        write_cells(changed, values)
        net = pp.pandapowerNet({**self._base, **changed})
        readings = np.full(len(self._limits.rows), np.nan)
        if not (net.ext_grid.in_service.any() or (net.gen.in_service & net.gen.slack).any()):
            return Flow(readings)  # a blackout has nothing to solve
        if failure := run_power_flow(net, q_limits):
            return Flow(readings, failure)
        tables = {name: net[f"res_{name}"] for name in ELEMENTS if len(net[name])}
        for (table, column), rows in self._limits.blocks.items():
            if column == "angle_degree":
                limited = [ref.index for ref, _ in self._limits.rows[rows]]
                readings[rows] = _angles(net, table).loc[limited]
            elif table in tables:
                results, index = tables[table], net[table].index
                solved = numbers(
                    results if results.index.equals(index) else results.reindex(index), column
                )
                usable = np.isfinite(solved) & numbers(net[table], "in_service", 1).astype(bool)
                readings[rows] = np.where(usable, solved, np.nan)
        readings.flags.writeable = False
        passes = not q_limits and _exceeds_q_limits(net)
        return Flow(readings, None, _losses_mw(net), lambda: tables, passes)
