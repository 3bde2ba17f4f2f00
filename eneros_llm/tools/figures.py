"""The figures that sum a grid up, and their wording."""

import numpy as np

from eneros_llm.domain import Ref, Value
from eneros_llm.grid import Snapshot
from eneros_llm.i18n import Text, counted, joined, term

_SAME_PU = 1e-9


class Figures(Value):
    """A grid at a glance. A figure is None where nothing live, solved or rated gives one."""

    converged: bool
    min_vm_pu: float | None = None
    min_vm_bus: Ref | None = None
    max_vm_pu: float | None = None
    max_vm_bus: Ref | None = None
    max_loading_percent: float | None = None
    most_loaded: Ref | None = None
    max_line_loading_percent: float | None = None
    most_loaded_line: Ref | None = None
    losses_mw: float | None = None
    unserved_mw: float | None = None
    infeed_mw: float | None = None
    """What the infeeds and the slack generators give together."""
    infeeds: dict[Ref, float] = {}  # noqa: RUF012
    """The MW of each."""
    broken_limits: int | None = None


def figures_of(grid: Snapshot) -> Figures:
    limits, flow, margins = grid.network.limits, grid.flow, grid.margins
    if flow.failure:
        return Figures(converged=False, unserved_mw=margins.unserved_mw)
    readings, buses = flow.readings, limits.blocks["bus", "vm_pu"]

    def bus_at(vm_pu: float | None) -> Ref | None:
        if vm_pu is None:
            return None
        return limits.rows[buses][(np.abs(readings[buses] - vm_pu) < _SAME_PU).argmax()][0]

    of_lines, lines = np.full(len(readings), np.nan), limits.blocks["line", "loading_percent"]
    of_lines[lines] = readings[lines]
    line = limits.most_loaded(of_lines)
    outputs = {source: readings[limits.row_of[source, "p_mw"]] for source in grid.topology.sources}
    infeeds = {source: float(np.nan_to_num(mw)) for source, mw in outputs.items()}
    return Figures(
        **vars(margins),
        min_vm_bus=bus_at(margins.min_vm_pu),
        max_vm_bus=bus_at(margins.max_vm_pu),
        most_loaded=limits.most_loaded(readings),
        max_line_loading_percent=line and readings[limits.row_of[line, "loading_percent"]],
        most_loaded_line=line,
        losses_mw=flow.losses_mw,
        infeed_mw=sum(infeeds.values()),
        infeeds=infeeds,
        broken_limits=int((limits.excess(readings, limits.lower, limits.upper) > 1).sum()),
    )


def in_mw(p_mw: float) -> str:
    """Writes a power with three decimals, or with four if it is small."""
    return f"{round(p_mw, 4) + 0.0:.{4 if 0.00005 < abs(p_mw) < 0.1 else 3}f} MW"


def describe_grid(grid: Snapshot) -> Text:
    """Sums a grid up in one clause: voltages, loading, load without supply and limits."""
    if failure := grid.flow.failure:
        return joined([failure])
    found, said = figures_of(grid), []
    if found.min_vm_bus and found.max_vm_bus:
        low, high = found.min_vm_pu, found.max_vm_pu
        said += [term("figures", "{low:.4f} to {high:.4f} pu", low=low, high=high)]
    if ref := found.most_loaded:
        percent = found.max_loading_percent
        said += [Text("at most {percent:.1f} % on {ref}", percent=percent, ref=grid.label(ref))]
    if found.unserved_mw:
        said += [Text("{power} without supply", power=in_mw(found.unserved_mw))]
    broken = counted(found.broken_limits or 0, "{count} limit broken", "{count} limits broken")
    return joined([*said, broken], ", ")
