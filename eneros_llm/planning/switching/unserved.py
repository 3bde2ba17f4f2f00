"""Explains who is without supply."""

from collections import defaultdict

from eneros_llm.domain import Ref, Value
from eneros_llm.grid import Snapshot
from eneros_llm.planning.switching.isolation import inseparable, reachable


class Outage(Value):
    why: str
    mw: float
    loads: tuple[Ref, ...]


def explain_outages(grid: Snapshot, limited_by: str | None = None) -> list[Outage]:
    """The dead loads, grouped by cause. `limited_by` is the limit that restoration ran into."""
    bus_of = grid.network.bus_of
    dead = {bus_of[load] for load in grid.unserved}
    causes = {
        "in the faulted zone": grid.faulted,
        "joined to the fault by stuck or tagged switches": inseparable(grid, grid.faulted),
        "in a tagged zone": inseparable(grid, grid.tagged_nodes - grid.topology.live.keys()),
        "not cut off by a fault": dead - grid.status.interrupted,
        "beyond the reach of every tie": dead - reachable(grid),
    }
    otherwise = "no safe way to feed it was found" + (f": {limited_by}" if limited_by else "")
    groups = defaultdict(list)
    for load in grid.unserved:
        why = next((why for why, buses in causes.items() if bus_of[load] in buses), otherwise)
        groups[why].append(load)
    return [
        Outage(why=why, mw=round(sum(grid.unserved[load] for load in loads), 9), loads=tuple(loads))
        for why, loads in groups.items()
    ]
