"""What the field's reports do to the plant's state. They are facts, so nothing refuses them."""

from eneros_llm.domain import Change, Facts, Measurement, Passage, PlantState, Ref, Trip
from eneros_llm.grid.model.fault_location import locate
from eneros_llm.grid.model.network import Network
from eneros_llm.grid.model.snapshot import Snapshot
from eneros_llm.plant.outage_undo import with_reported_undo
from eneros_llm.plant.reported import Work
from eneros_llm.plant.simulated.transitions import merged_values, next_state, with_baseline
from eneros_llm.plant.status import next_revision, with_entries

_AT_ITS_CAP = 0.9
"""A curtailed unit that gives less than this share of its setpoint is held back by the weather."""


def observe(network: Network, state: PlantState, facts: Facts, work: Work) -> PlantState:
    """Returns the next revision. A fault whose whole zone is live again has cleared by itself."""
    before = with_baseline(Snapshot.of(network, state.status))
    after, status = before.apply(facts.changes), before.status
    moved = {(change.ref, change.field) for change in facts.changes}
    trips = tuple(t for t in status.trips if not (t.zone and all(map(after.is_live, t.zone))))
    state = with_entries(
        state.model_copy(update={"status": status}),
        marks=(),
        trips=trips,
        stuck=status.stuck - {ref for ref, _ in moved} - set(facts.freed) | set(facts.stuck),
        demand=tuple(own for own in status.demand if (own.ref, own.field) not in moved),
        lost_units=frozenset(u for u in status.lost_units if not after.value(u, "in_service")),
    )
    if trip := facts.trip:
        cut_off = locate(network.wiring, trip, after.values).cut_off
        state = with_entries(
            state,
            trips=(*(each for each in trips if each.id != trip.id), trip),
            tripped=status.tripped | set(trip.breakers),
            interrupted=status.interrupted | {node for node in cut_off if node.element == "bus"},
        )
    return with_reported_undo(network, status, next_state(state, after), facts.changes, work)


def observed_trip(
    grid: Snapshot, opened: list[Ref], passed: set[Ref], quiet: set[Ref]
) -> Trip | None:
    """Makes a trip of those `opened` breakers beyond which indicators saw fault current pass.

    More indications for a trip that is known give that trip anew. A device that has not reported
    counts as having no indicator, unless the grid's file says that it has one.
    """
    network, wiring = grid.network, grid.network.wiring
    known = next((t for t in grid.status.trips if t.zone and set(t.breakers) & set(opened)), None)
    was_open = frozenset(known.open_before) if known else grid.topology.open - set(opened)
    opened = [*known.breakers] if known else opened
    before, after = grid.topology_with(was_open), grid.topology_with(was_open | set(opened))
    dead = before.live.keys() - after.live.keys()
    flagged = after.connected(node for d in passed for node in grid.nodes_of(d) if node in dead)
    entries = [
        Passage(device=breaker, source=link.other(node), target=node)
        for breaker in opened
        for link in wiring.through(breaker)
        for node in link[:2]
        if node in flagged and link.other(node) in after.live
    ]
    if not entries:
        return None
    tree = after.connected(passage.target for passage in entries)
    inside = [(node, link) for node, link in tree.items() if link and link.device]
    breakers = tuple(dict.fromkeys(passage.device for passage in entries))
    devices = {link.device for _, link in inside if link.device} - passed - quiet
    trip = Trip(
        id=known.id if known else grid.revision + 1,
        breakers=breakers,
        passages=(
            *entries,
            *(
                Passage(device=k.device, source=k.other(n), target=n)
                for n, k in inside
                if k.device in passed
            ),
        ),
        silent=tuple(sorted(d for d in devices if not network.cell(d, "fault_indicator"))),
        open_before=tuple(sorted(was_open if known else grid.topology.open - set(breakers))),
    )
    zone = tuple(sorted(locate(wiring, trip, grid.values).nodes))
    return None if known and known.zone == zone else trip.model_copy(update={"zone": zone})


def offers(grid: Snapshot, estimated: tuple[Change, ...]) -> tuple[Change, ...]:
    """Gives what each renewable unit could give: what it gives, unless it is being curtailed."""
    offered = dict(grid.offered)
    for change in (c for c in estimated if (c.element, c.field) == ("sgen", "p_mw")):
        if not grid.network.cell(unit := change.ref, "controllable"):
            setpoint = grid.value(unit, "p_mw", 0)
            is_capped = (
                setpoint < offered.get(unit, setpoint) and change.value >= _AT_ITS_CAP * setpoint
            )
            offered[unit] = max(offered[unit], change.value) if is_capped else change.value
    return tuple(Change.of(unit, "p_mw", mw) for unit, mw in offered.items())


def with_estimate(
    network: Network, state: PlantState, estimate: Measurement, contradicted: tuple[Ref, ...]
) -> PlantState:
    status, measured = state.status, {(c.ref, c.field) for c in estimate.setpoints}
    return next_revision(
        state,
        time=estimate.time,
        available=estimate.available,
        values=merged_values(network, status.values, estimate.setpoints),
        demand=tuple(own for own in status.demand if (own.ref, own.field) not in measured),
        marks=(),
        is_estimated=True,
        contradicted=contradicted,
    )
