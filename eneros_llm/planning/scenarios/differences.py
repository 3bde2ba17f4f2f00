"""What differs between the present grid and a scenario's."""

import numpy as np

from eneros_llm.domain import Ref, Value, Violation
from eneros_llm.grid import Floats, Snapshot
from eneros_llm.grid.query.supply import downstream
from eneros_llm.grid.query.table import supply_of

MOST_MOVERS = 5
_MOST_TIES = 50
_LEAST_MW = 1e-9


class Mover(Value):
    """A loading or a voltage, as it is now and as it would be."""

    element: Ref
    field: str
    now: float
    then: float


class Pickup(Value):
    """The load that a closing picks up, and the feeder and substation that then carry it."""

    through: Ref
    feeder: Ref | None
    """None for a device inside a substation."""
    substation: Ref | None
    p_mw: float


class Differences(Value):
    new_violations: tuple[Violation, ...]
    worse_violations: tuple[Violation, ...]
    cleared_violations: tuple[Violation, ...]
    """As they are now. An element that goes dead has cleared nothing."""
    lost_mw: float
    """The load that loses its supply or is switched off, and stays so."""
    lost_loads: tuple[Ref, ...]
    picked_up: tuple[Pickup, ...]
    movers: tuple[Mover, ...]
    """The loadings, and then the voltages, that move most."""


def differences(now: Snapshot, then: Snapshot) -> Differences:
    limits, readings, before = then.network.limits, then.flow.readings, now.flow.readings
    earlier = now.network.limits
    excess = limits.excess(readings, limits.lower, limits.upper)
    was = earlier.excess(before, earlier.lower, earlier.upper)
    if limits is not earlier:  # a change of the equipment's data may have added a limit
        rows = [earlier.row_of.get(reading, -1) for reading in limits.rows]
        was, before = (np.append(each, np.nan)[rows] for each in (was, before))

    def described(chosen: np.ndarray) -> tuple[Violation, ...]:
        broken = limits.worst_first(np.where(chosen, excess, 0))
        return tuple(limits.describe(row, readings[row]) for row in broken)

    cleared = limits.worst_first(np.where(excess <= 1, was, 0))
    lost = _lost_loads(now, then)
    return Differences(
        new_violations=described(~(was > 1)),
        worse_violations=described((was > 1) & (excess > was + 1)),
        cleared_violations=tuple(
            earlier.describe(earlier.row_of[limits.rows[row]], before[row]) for row in cleared
        ),
        lost_mw=round(sum(lost.values()), 9),
        lost_loads=tuple(lost),
        picked_up=_pickups(now, then),
        movers=_movers(then, before),
    )


def _lost_loads(now: Snapshot, then: Snapshot) -> dict[Ref, float]:
    lost = {load: mw for load, mw in then.shed.items() if mw > now.shed.get(load, 0) + _LEAST_MW}
    lost = {load: mw - now.shed.get(load, 0) for load, mw in lost.items()}
    for load, mw in then.unserved.items():
        if load not in now.unserved:
            lost[load] = lost.get(load, 0) + mw
    for other, mw in now.demand_mw.items():  # a motor or a ward that is out is not among the shed
        if other.element != "load" and mw > 0 and not then.value(other, "in_service"):
            lost[other] = mw
    return lost


def _pickups(now: Snapshot, then: Snapshot) -> tuple[Pickup, ...]:
    """Lists the load that has its only supply through each device that is open now."""
    pickups, bus_of = [], then.network.bus_of
    for device in sorted(now.topology.open - then.topology.open)[:_MOST_TIES]:
        beyond = downstream(then.topology, [device])
        if loads := [load for load, mw in then.demand_mw.items() if mw and bus_of[load] in beyond]:
            supply, p_mw = supply_of(then), sum(then.demand_mw[load] for load in loads)
            near = next(n for n in then.nodes_of(device) if n in then.topology.live)
            feeder = next(filter(None, map(supply.feeder.get, then.nodes_of(device))), None)
            source = supply.substation.get(near)
            pickups += [
                Pickup(through=device, feeder=feeder, substation=source, p_mw=round(p_mw, 9))
            ]
    return tuple(sorted(pickups, key=lambda pickup: -pickup.p_mw))


def _movers(then: Snapshot, before: Floats) -> tuple[Mover, ...]:
    """Lists the readings that move most, of those that are live in both grids."""
    limits, readings = then.network.limits, then.flow.readings
    moved = np.round(np.nan_to_num(np.abs(readings - before) / limits.tolerance), 3)
    voltages = np.zeros(len(moved), bool)
    voltages[limits.blocks["bus", "vm_pu"]] = True
    ranked = [np.argsort(-moved * kind, kind="stable") for kind in (limits.rated_loading, voltages)]
    return tuple(
        Mover(element=ref, field=field, now=before[row], then=readings[row])
        for kind, rows in zip((limits.rated_loading, voltages), ranked, strict=True)
        for row in rows[:MOST_MOVERS].tolist()
        if kind[row] and moved[row] > 1
        for ref, field in [limits.rows[row]]
    )
