"""How a solved grid supplies a bus, and what a branch supplies."""

from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

from eneros_llm.domain import Ref, Value
from eneros_llm.grid.model.snapshot import Snapshot
from eneros_llm.grid.model.wiring import path_to_root


class VoltageStep(Value):
    """One branch of a supply path, with the voltage at the bus that it leads to."""

    element: Ref
    to_bus: Ref
    vm_pu: float
    change_pu: float
    """The voltage after the branch less that before it."""
    tap_pos: float | None = None


class VoltagePath(NamedTuple):
    source: Ref
    source_vm_pu: float
    steps: list[VoltageStep]
    is_meshed: bool
    """Whether power also reaches the bus by other ways."""


def voltage_path(grid: Snapshot, bus: Ref) -> VoltagePath:
    """Returns the way to a live bus from its source or, in a mesh, the nearest held voltage."""
    topology, network = grid.topology, grid.network
    holders = {network.bus_of[unit]: unit for unit in _voltage_holders(grid)}
    way = [bus, *(link.other(node) for node, link in path_to_root(topology.live, bus))]
    way = way[: 1 + next(n for n, node in enumerate(way) if node in holders)][::-1]
    if is_meshed := len(way) > 1 and any(node in topology.looped for node in way):
        around = topology.connected([bus])
        start = next(node for node in around if node in holders)
        way = [start, *(link.other(node) for node, link in path_to_root(around, start))]

    def vm_pu(at: int) -> float:
        return float(grid.flow.readings[network.bus_row[way[at]]])

    steps = []
    for near, far in pairwise(n for n, node in enumerate(way) if node.element == "bus"):
        branch = next((node for node in way[near + 1 : far] if node.element != "switch"), None)
        change = vm_pu(far) - vm_pu(near)
        if not branch and change:  # a coupler with an impedance
            links = network.wiring.at(way[near])
            branch = next(k.device for k in links if k.other(way[near]) == way[far])
        if branch:
            tap = grid.value(branch, "tap_pos")
            steps.append(
                VoltageStep(
                    element=branch, to_bus=way[far], vm_pu=vm_pu(far), change_pu=change, tap_pos=tap
                )
            )
    return VoltagePath(holders[way[0]], vm_pu(0), steps, is_meshed)


def _voltage_holders(grid: Snapshot) -> list[Ref]:
    """The running generators, and after them the sources."""
    units = (ref for ref in grid.network.bus_of if ref.element == "gen")
    return [*(unit for unit in units if grid.value(unit, "in_service")), *grid.topology.sources]


def supplied_by(grid: Snapshot, branch: Ref) -> list[Ref]:
    """Returns the elements at the buses that have supply only through a branch."""
    topology = grid.topology
    without = grid.network.wiring.spread(
        topology.roots, lambda link, far: topology.is_closed(link) and far != branch
    )
    at_buses = grid.network.bus_of.items()
    return [ref for ref, bus in at_buses if bus in topology.live and bus not in without]


def nearest_first(grid: Snapshot, element: Ref) -> dict[Ref, int]:
    """Ranks the elements of an island by the number of joints between them and one of them."""
    nodes = grid.topology.connected(grid.nodes_of(element))
    at_bus = defaultdict(list)
    for ref, bus in grid.network.bus_of.items():
        at_bus[bus].append(ref)
    return {ref: rank for rank, node in enumerate(nodes) for ref in (node, *at_bus[node])}
