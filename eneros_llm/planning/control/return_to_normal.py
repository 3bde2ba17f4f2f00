"""Plans the way back to the configuration in the grid's file."""

from dataclasses import dataclass
from typing import Literal

from eneros_llm.config import Settings
from eneros_llm.domain import Proposer, Ref, Violation
from eneros_llm.grid import Snapshot, switching
from eneros_llm.planning.control.pre_switching import make_room
from eneros_llm.planning.restoration.planner import cold_load_changes
from eneros_llm.planning.switching.device_order import find_device_order, occupied_buses
from eneros_llm.planning.switching.evaluator import Evaluator, Order
from eneros_llm.planning.switching.isolation import plan_isolation
from eneros_llm.rules import Transition

Hold = Literal["stuck", "tagged", "fault", "tagged_zone", "supply", "no_order"]


@dataclass(frozen=True)
class Return:
    changes: Order
    kept: dict[Ref, Hold | Violation]
    """The devices that stay out of their normal position, and why."""


def plan_return(grid: Snapshot, settings: Settings, by: Proposer | None = None) -> Return:
    """Plans the return to normal. Where a limit bars the way, setpoints move first."""
    plan = switch_back(grid, settings)
    barred = [device for device, why in plan.kept.items() if isinstance(why, Violation)]
    if not barred:
        return plan
    after = grid.apply(plan.changes)
    movable = (d for d, why in plan.kept.items() if d in barred or why in ("supply", "no_order"))
    rest = tuple(switching(device, device in after.topology.open) for device in movable)
    if not (setpoints := make_room(after, settings.safety, rest, by)):
        return plan
    then = switch_back(after.apply(setpoints), settings)
    if len(then.kept) >= len(plan.kept):
        return plan
    return Return((*plan.changes, *setpoints, *then.changes), then.kept)


def misplaced(grid: Snapshot) -> frozenset[Ref]:
    """Finds the devices that are out of their normal position, and that nothing holds there."""
    return off.difference(held_devices(grid)) if (off := _off_normal(grid)) else off


def _off_normal(grid: Snapshot) -> frozenset[Ref]:
    # An infeed that an operator has switched is a unit, and one that has tripped is a breaker.
    units = (set(grid.network.wiring.sources) - grid.status.tripped) | grid.status.lost_units
    return (grid.topology.open ^ grid.network.normal.open) - units


def switch_back(grid: Snapshot, settings: Settings, like: Transition | None = None) -> Return:
    """Goes as far towards normal as switching alone is safe, judged as leniently as `like`."""
    now, off = grid.topology.open, _off_normal(grid)
    kept: dict[Ref, Hold | Violation] = {
        d: why for d, why in held_devices(grid).items() if d in off
    }
    if not (movable := off - kept.keys()):
        return Return((), kept)
    options = settings.restoration
    cold = cold_load_changes(grid, options.cold_load_factor) if options.cold_load_factor > 1 else []
    evaluator = Evaluator(grid, settings.safety, options.max_evaluations, cold, like)
    order = find_device_order(evaluator, now ^ movable)
    after = grid.apply(order.changes).topology
    occupied, goal = occupied_buses(grid), grid.topology_with(now ^ movable)
    stranded = (occupied & after.live.keys()) - goal.live.keys()
    for device, violation in order.left.items():
        without = grid.topology_with(after.open | {device})
        needed = not stranded <= without.live.keys()
        kept[device] = "supply" if needed else violation or "no_order"
    return Return(order.changes, dict(sorted(kept.items())))


def held_devices(grid: Snapshot) -> dict[Ref, Hold]:
    """Gives the devices that must stay where they are, and why."""
    opened, tagged = grid.topology.open, grid.tagged_nodes - grid.topology.live.keys()
    causes: dict[Hold, frozenset[Ref]] = {
        "tagged_zone": opened.intersection(plan_isolation(grid, tagged).points),
        "fault": opened.intersection(plan_isolation(grid, grid.faulted).points),
        "tagged": grid.locked,
        "stuck": grid.status.stuck,
    }
    return {device: why for why, devices in causes.items() for device in sorted(devices)}
