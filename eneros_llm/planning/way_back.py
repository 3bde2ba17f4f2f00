"""Plans the whole way back after a repair: switching, units, shed load and setpoints together."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from eneros_llm.config import Settings
from eneros_llm.domain import Change, Proposal, Proposer, Ref, Step, Violation
from eneros_llm.grid import Snapshot, switching
from eneros_llm.planning.normal import astray, switch_back
from eneros_llm.planning.opf.levers import Levers
from eneros_llm.planning.remedies import plan_remedy
from eneros_llm.planning.room import make_room
from eneros_llm.planning.shedding import picked_up, plan_pickup, shed_mw
from eneros_llm.planning.trials import Order
from eneros_llm.planning.units import Unit, units_of
from eneros_llm.rules import (
    BETWEEN_STEPS,
    Transition,
    Walk,
    authorised,
    baseline_band,
    bounds,
    harm,
    left_out,
    outage_of,
    weigh,
)

_SETPOINTS = ("p_mw", "q_mvar", "vm_pu", "tap_pos", "step")
_NOTCHED = ("tap_pos", "step")
_SHARES_FIRST = (0, 1, 0.5, 0.25, 0.75)
"""How far the setpoints move before the switching. The rest of the way comes after it."""
_SHARES_OF_DEAD_LOAD = (0.6, 0.3, 0)


@dataclass(frozen=True)
class WayBack:
    changes: Order = ()
    is_tradeoff: bool = False
    is_outage: bool = False
    """Whether it takes dead load off before it is fed again."""
    obstacle: Violation | None = None
    """What stops the rest, if anything stays out."""


def plan_way_back(
    grid: Snapshot, settings: Settings, by: Proposer, *, may_trade: bool = False
) -> WayBack:
    """The plan that brings the most back. With `may_trade`, it may be a trade-off."""
    if not any(left := _outstanding(grid)):
        return WayBack()
    grid, found, obstacle = grid.simulating(), [], None
    for first, last in _setpoints_to_try(grid, settings, by):
        walk = Walk(grid, settings.safety, may_trade)
        stopped = _follow(walk, settings, first, last)
        weighed = next(iter(walk.unsolved()), None) or (weigh(walk) if walk.worse else None)
        obstacle = obstacle or stopped or (weighed if isinstance(weighed, Violation) else None)
        if (rest := _outstanding(walk.end)) < left and not isinstance(weighed, Violation):
            if not (any(rest) or walk.worse) and walk.is_confirmed():
                return _as_plan(walk, None)
            # Of those that bring as much back, the best ends and passes least beyond limits.
            found.append(((rest, harm(walk.end, grid) + _cost_on_the_way(walk)), walk))
    ranked = (walk for _, walk in sorted(found, key=lambda each: each[0]))
    best = next(filter(Walk.is_confirmed, ranked), None)
    return _as_plan(best, obstacle) if best else WayBack(obstacle=obstacle)


def ready_units(grid: Snapshot) -> list[Unit]:
    """Those that tripped, are repaired and may be switched on."""
    ready = grid.status.tripped_units - grid.status.lost_units - grid.locked
    return [unit for unit in units_of(grid) if unit.ref in ready] if ready else []


def plan_starts(grid: Snapshot, settings: Settings) -> Order:
    """Switches on the units that are ready, as far as their own setpoints make that safe."""
    walk = Walk(grid, settings.safety)
    for unit in ready_units(grid):
        _start(walk, unit)
    return walk.changes if not walk.unsolved() and walk.is_confirmed() else ()


def _start(walk: Walk, unit: Unit) -> Violation | None:
    """Switches a unit on in the first way that is safe. Else says what stops the plainest."""
    refusals = [walk.follow(way) for way in _ways_to_start(walk, unit) if not _runs(walk, unit)]
    return None if _runs(walk, unit) else refusals[0][0]


def _runs(walk: Walk, unit: Unit) -> bool:
    return bool(walk.end.value(unit.ref, "in_service"))


def _ways_to_start(walk: Walk, unit: Unit) -> Iterator[list[Change]]:
    """At its setpoint, at its least output, and either of these at the voltage that its bus has."""
    grid, on = walk.end, switching(unit.ref, True)
    least = []
    if unit.kind != "slack":
        least = [_allowed(walk, unit.setting(min(max(unit.min_mw, 0), unit.max_mw)))]
    yield [on]
    yield [*least, on]
    # Its old voltage setpoint may fight those that the others have been given since.
    if unit.ref.element in ("gen", "ext_grid") and grid.flow.converged and grid.is_live(unit.bus):
        vm_pu = grid.flow.readings[grid.network.bus_row[unit.bus]]
        voltage = _allowed(walk, Change.of(unit.ref, "vm_pu", round(float(vm_pu), 10)))
        yield [*least, voltage, on]
        yield [voltage, on]


def _follow(walk: Walk, settings: Settings, first: Step, setpoints: Step) -> Violation | None:
    """Goes as far as is safe, and returns the first thing that it could not pass."""
    if refused := walk.follow(first):
        return refused[0]
    stops: list[Violation | None] = []
    for _ in range(2):  # a unit may make room for a line, and a line for a unit
        leeway = BETWEEN_STEPS * walk.may_trade
        like = Transition(walk.end, walk.end, (), walk.safety, leeway, has_sequel=True)
        back = switch_back(walk.end, settings, like)
        stops = [*walk.follow(back.changes)[:1]]
        stops += [why for why in back.kept.values() if isinstance(why, Violation)]
        waiting = [unit for unit in ready_units(walk.start) if not _runs(walk, unit)]
        stops += [_start(walk, unit) for unit in waiting]
        if not (any(stops) and any(_runs(walk, unit) for unit in waiting)):
            break
    # Load that a fault still keeps off is not worth a trade-off: the cause would remain.
    walk.may_trade = walk.may_trade and not walk.start.status.has_unrepaired_fault
    rest = _still_to_set(walk.end, setpoints)
    if refused := walk.follow([*rest, *picked_up(walk.end, shed_mw(walk.end))]):
        walk.follow(rest)
        if walk.end.flow.converged and shed_mw(walk.end):
            walk.follow(plan_pickup(walk.end, settings).changes)
    return next(filter(None, [*stops, *refused]), None)


def _setpoints_to_try(
    grid: Snapshot, settings: Settings, by: Proposer
) -> Iterator[tuple[Step, Step]]:
    """Pairs of those to set before the switching, and those to end with."""
    operations = (
        *(switching(device, device in grid.topology.open) for device in sorted(astray(grid))),
        *(switching(unit.ref, True) for unit in ready_units(grid)),
    )
    whole, ends = grid.apply(operations), []
    for last in _end_points(grid, whole, settings, by):
        ends.append(last)
        shares = _SHARES_FIRST if last else _SHARES_FIRST[:1]
        yield from ((_part_of(grid, last, share), last) for share in shares)
    if operations and (room := make_room(grid, settings.safety, operations, by)):
        undone = tuple(Change.of(c.ref, c.field, grid.value(c.ref, c.field)) for c in room)
        yield room, ()
        yield from ((room, _merged([*undone, *last])) for last in ends if last)
    # More load than the first line can carry is taken off the dead bus, and picked up afterwards.
    dark = [
        r for r in grid.unserved.keys() - grid.locked if r.element == "load" and whole.is_live(r)
    ]
    for share in _SHARES_OF_DEAD_LOAD if dark else ():
        less = tuple(
            Change.of(r, "scaling", grid.value(r, "scaling") * share) for r in sorted(dark)
        )
        yield from ((less, last) for last in ends)


def _merged(changes: Iterable[Change]) -> Step:
    return tuple({(change.ref, change.field): change for change in changes}.values())


def _end_points(
    grid: Snapshot, whole: Snapshot, settings: Settings, by: Proposer
) -> Iterator[Step]:
    """Setpoints for the grid once all is back: today's, the least change, and the earlier ones."""
    yield ()
    whole = whole.apply(picked_up(whole, shed_mw(whole)))
    earlier = _earlier_setpoints(grid, settings, by)

    def relieved(first: Step) -> Step:
        levers = Levers(whole.apply(first), settings.safety, by)
        moves = (*first, *plan_remedy(levers, baseline_band(grid)).changes)
        walk = Walk(grid, settings.safety)
        return _merged(_allowed(walk, change) for change in moves)

    yield from sorted(filter(None, [relieved(()), earlier]), key=len)
    if earlier and (both := relieved(earlier)) != earlier:
        yield both


def _earlier_setpoints(grid: Snapshot, settings: Settings, by: Proposer) -> Step:
    """Those of the last state in which all was in service, as far as each may go there now."""
    then = grid.baseline or Snapshot.of(grid.network)
    walk, changes = Walk(grid, settings.safety), []
    for ref, field in sorted({cell for cell, _ in grid.values.items() ^ then.values.items()}):
        is_ours = ref.element != "load" and field in _SETPOINTS and ref not in grid.locked
        if is_ours and not (field == "p_mw" and _is_the_worlds(grid, ref)):
            changes.append(_allowed(walk, Change.of(ref, field, then.value(ref, field, 0))))
    return tuple(c for c in changes if not any(authorised(grid, Proposal(changes=(c,)), by)))


def _is_the_worlds(grid: Snapshot, unit: Ref) -> bool:
    """Whether its power has moved since by a profile, the balance or its charge, and no order."""
    network = grid.network
    return (
        network.follows_a_profile(unit) or unit in network.wiring.sources or unit in network.stores
    )


def _allowed(walk: Walk, change: Change) -> Change:
    """The nearest value that the device's own ranges allow."""
    value = change.value
    for low, high, _ in bounds(Transition(walk.start, walk.end, (), walk.safety), change):
        value = min(max(value, low), high)
    return change.model_copy(update={"value": value})


def _part_of(grid: Snapshot, setpoints: Step, share: float) -> Step:
    """What is dark or switched off goes all the way, as it changes nothing yet."""

    def moved(change: Change) -> Change:
        if share == 1 or not (grid.is_live(change.ref) and grid.value(change.ref, "in_service")):
            return change
        now = grid.value(change.ref, change.field, 0)
        move = round((change.value - now) * share, 0 if change.field in _NOTCHED else 9)
        return change.model_copy(update={"value": now + move})

    return _still_to_set(grid, map(moved, setpoints))


def _still_to_set(grid: Snapshot, setpoints: Iterable[Change]) -> Step:
    settable = (c for c in setpoints if c.field != "p_mw" or not grid.topology.is_slack(c.ref))
    return tuple(c for c in settable if c.value != grid.value(c.ref, c.field))


def _outstanding(grid: Snapshot) -> tuple[float, int, int, int]:
    """What is still to come back, the gravest first."""
    waiting = [unit for unit in ready_units(grid) if not grid.value(unit.ref, "in_service")]
    shed, devices = shed_mw(grid), astray(grid)
    if not (waiting or shed or devices):
        return 0, 0, 0, 0
    unserved_mw = sum(grid.unserved.values()) + sum(grid.shed.values())
    return round(unserved_mw, 3), len(left_out(grid)), len(shed), len(devices)


def _cost_on_the_way(walk: Walk) -> float:
    """A little of the worst harm between the steps, to tell trade-offs apart that end alike."""
    return 0.1 * max(harm(state, walk.start) for state in walk.later) + 1 if walk.worse else 0


def _as_plan(walk: Walk, obstacle: Violation | None) -> WayBack:
    is_whole = not any(_outstanding(walk.end))
    is_outage = bool(outage_of(walk.states))
    return WayBack(walk.changes, bool(walk.worse), is_outage, None if is_whole else obstacle)
