"""The live islands, each of which must balance by itself."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eneros_llm.domain import InputError, Ref
from eneros_llm.grid import Floats, Snapshot, reading_slopes
from eneros_llm.i18n import Text
from eneros_llm.planning.assets.outlook import scaled_loads
from eneros_llm.planning.assets.units import Unit

_PROBE_FACTOR = 1.001
_NO_LOAD = Text("The grid has no live load to scale to that demand. Add one, or give no demand_mw.")


@dataclass(frozen=True)
class Island:
    name: Ref
    """The island's first slack."""
    slacks: list[int]
    members: list[int]
    """Places in the list of units, the slacks' included."""
    demand_mw: float


def islands_of(grid: Snapshot, units: Sequence[Unit]) -> list[Island]:
    islands: list[Island] = []
    slacks = [n for n, unit in enumerate(units) if unit.kind == "slack"]
    bus_of, topology = grid.network.bus_of, grid.topology
    for first in slacks:
        if any(first in island.slacks for island in islands):
            continue
        nodes = topology.connected([units[first].bus]) if len(slacks) > 1 else topology.live
        members = [n for n, unit in enumerate(units) if unit.bus in nodes]
        demand = sum(mw for ref, mw in grid.demand_mw.items() if bus_of[ref] in nodes)
        own = [n for n in slacks if n in members]
        islands.append(Island(units[first].ref, own, members, demand))
    return islands


def demand_factor(grid: Snapshot, demand_mw: float) -> float:
    """Expresses a demand as a multiple of the present one."""
    if (served := _served_mw(grid)) <= 0:
        raise InputError(_NO_LOAD)
    return demand_mw / served


def with_demand(grid: Snapshot, demand_mw: float) -> Snapshot:
    """Returns the grid with its loads scaled alike. Motors and wards stay as they are."""
    others = _served_mw(grid.apply(scaled_loads(grid, 0)))
    if (loads := _served_mw(grid) - others) <= 0:
        raise InputError(_NO_LOAD)
    return grid.apply(scaled_loads(grid, (demand_mw - others) / loads))


def _served_mw(grid: Snapshot) -> float:
    return sum(grid.demand_mw.values()) - sum(grid.unserved.values())


def slack_shares(grid: Snapshot, units: Sequence[Unit], island: Island) -> tuple[Floats, Floats]:
    """Gives each of an island's slacks its share of each unit's output, and of more demand.

    Nobody sets how several slacks share. The network does, so it is read from the power flow.
    """
    count = len(island.slacks)
    of_units, of_demand = np.zeros((count, len(units))), np.full(count, 1 / count)
    of_units[:, island.members] = 1 / count
    of_units[:, island.slacks] = np.eye(count)
    if count == 1 or not grid.flow.converged:
        return of_units, of_demand
    rows = [grid.network.limits.row_of[units[n].ref, "p_mw"] for n in island.slacks]
    if free := [n for n in island.members if units[n].kind not in ("slack", "fixed")]:
        slopes = reading_slopes(grid, [(units[n].ref, "p_mw") for n in free])[:, rows]
        of_units[:, free] = _as_shares(slopes).T
    more = (grid.apply(scaled_loads(grid, _PROBE_FACTOR)).flow.readings - grid.flow.readings)[rows]
    return of_units, _as_shares(more[None])[0]


def _as_shares(moves: Floats) -> Floats:
    totals = moves.sum(axis=1, keepdims=True)
    even = np.full(moves.shape, 1 / moves.shape[1])
    return np.asarray(np.divide(moves, totals, out=even, where=np.abs(totals) > 1e-9))
