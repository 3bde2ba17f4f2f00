"""The simulated plant: pure transitions of its state, which only the gateway stores."""

from collections.abc import Iterable
from typing import Any

from eneros_llm.domain import (
    Change,
    Fault,
    InputError,
    Passage,
    PlantState,
    Ref,
    Scenario,
    Step,
    Tag,
    Trip,
    listed,
)
from eneros_llm.grid.network import Network
from eneros_llm.grid.snapshot import Snapshot
from eneros_llm.grid.topology import Topology
from eneros_llm.grid.wiring import Link, switching, way_back

FAULTABLE = ("line", "trafo", "trafo3w", "impedance", "bus")


def check_scenario(network: Network, scenario: Scenario) -> None:
    if fault := scenario.fault:
        network.require(fault)
        if fault.element not in FAULTABLE:
            raise InputError(f"{fault} cannot be faulted. Name a line, a transformer or a bus.")
    indicators = (*scenario.missing_indicators, *scenario.wrong_indicators)
    if indicators and not fault:
        raise InputError("Indicators can only be missing or wrong for a fault. Name the fault.")
    for device in (*scenario.stuck, *indicators):
        network.require(device)
        if device not in network.wiring.kinds or device in network.wiring.sources:
            raise InputError(f"{device} is not a switching device on this grid. Name a switch.")


def operate(network: Network, state: PlantState, step: Step) -> tuple[PlantState, Ref | None]:
    """The next state, and the device that failed to move if one did."""
    for change in step:
        if change.is_switching and change.ref in state.jammed:
            return _next(state, stuck=state.status.stuck | {change.ref}), change.ref
    return _settle(state, Snapshot.of(network, state.status).apply(step)), None


def suffer(network: Network, state: PlantState, scenario: Scenario) -> tuple[PlantState, Step]:
    """The state after a scenario, and the breakers that protection opened."""
    state = state.model_copy(update={"jammed": state.jammed | set(scenario.stuck)})
    element = scenario.fault
    if element is None or any(fault.element == element for fault in state.faults):
        return _next(state), ()
    grid = Snapshot.of(network, state.status)
    if element not in grid.topology.live:
        faults = (*state.faults, Fault(element=element, trip=None))
        reported = state.status.reported | {element}
        return _next(state.model_copy(update={"faults": faults}), reported=reported), ()
    breakers, passages = _protect(grid.topology, element, state.jammed)
    step = tuple(switching(breaker, False) for breaker in breakers)
    after = grid.apply(step)
    trip = Trip(
        id=grid.revision + 1,
        breakers=breakers,
        passages=_as_reported(passages, breakers, scenario, grid.topology, after.topology),
        silent=scenario.missing_indicators,
        open_before=tuple(sorted(grid.topology.open)),
    )
    cut_off = {n for n in grid.topology.live if n.element == "bus" and n not in after.topology.live}
    earliest = state.status.before_first_fault
    status = state.status.model_copy(
        update={
            "trips": (*state.status.trips, trip),
            "tripped": state.status.tripped | set(breakers),
            "interrupted": state.status.interrupted | cut_off,
            "before_fault": state.status.values,
            "before_first_fault": state.status.values if earliest is None else earliest,
        }
    )
    faults = (*state.faults, Fault(element=element, trip=trip.id))
    return _settle(PlantState(status=status, faults=faults, jammed=state.jammed), after), step


def repair(state: PlantState, element: Ref) -> PlantState:
    """Clear an element's fault and free it if it was stuck. Nothing is switched."""
    faults = tuple(fault for fault in state.faults if fault.element != element)
    if faults == state.faults and element not in state.jammed:
        broken = [*(fault.element for fault in state.faults), *sorted(state.jammed)]
        hint = f"These need repair: {listed(broken)}" if broken else "Nothing needs repair"
        raise InputError(f"{element} is neither faulted nor stuck. {hint}.")
    trips = tuple(t for t in state.status.trips if any(fault.trip == t.id for fault in faults))
    status, earliest = state.status, state.status.before_first_fault
    return _next(
        PlantState(status=status, faults=faults, jammed=state.jammed - {element}),
        trips=trips,
        stuck=status.stuck - {element},
        reported=status.reported - {element},
        before_fault=status.before_fault if trips or earliest is None else earliest,
    )


def hang_tags(state: PlantState, tags: Iterable[Tag]) -> PlantState:
    return _next(state, tags=tuple(dict.fromkeys((*state.status.tags, *tags))))


def lift_tags(state: PlantState, element: Ref) -> PlantState:
    tags = tuple(tag for tag in state.status.tags if tag.element != element)
    if tags == state.status.tags:
        hint = f"Tags hang on {listed(tag.element for tag in tags)}" if tags else "No tag hangs"
        raise InputError(f"{element} is not tagged. {hint}.")
    return _next(state, tags=tags)


def _next(state: PlantState, **changed: Any) -> PlantState:
    status = state.status.model_copy(update={**changed, "revision": state.status.revision + 1})
    return state.model_copy(update={"status": status})


def _settle(state: PlantState, grid: Snapshot) -> PlantState:
    """The next state, with `grid`'s values and without the marks of what has recovered."""
    status = state.status
    tripped = status.tripped & grid.topology.open
    interrupted = frozenset(bus for bus in status.interrupted if bus not in grid.topology.live)
    recovered = not (status.trips or tripped or interrupted)
    return _next(
        state,
        values=tuple(Change.of(ref, column, value) for (ref, column), value in grid.values.items()),
        tripped=tripped,
        interrupted=interrupted,
        before_fault=None if recovered else status.before_fault,
        before_first_fault=None if recovered else status.before_first_fault,
    )


def _protect(
    topology: Topology, fault: Ref, jammed: frozenset[Ref]
) -> tuple[tuple[Ref, ...], list[Passage]]:
    """The nearest working breakers that feed a fault, and the current's way from each to it."""
    wiring = topology.wiring

    def holds(link: Link) -> bool:
        trips = link.device and wiring.kinds[link.device] == "breaker" and link.device not in jammed
        return topology.is_closed(link) and not trips

    area = wiring.spread([fault], lambda link, _: holds(link))
    fed = wiring.spread(wiring.sources, lambda k, far: topology.is_closed(k) and far not in area)
    breakers, passages = [], []
    for inside, link in wiring.boundary(area):
        if link.device and topology.is_closed(link) and link.other(inside) in fed:
            breakers.append(link.device)
            passages += [
                Passage(device=on_way.device, source=node, target=on_way.other(node))
                for node, on_way in [(link.other(inside), link), *way_back(area, inside)]
                if on_way.device
            ]
    return tuple(dict.fromkeys(breakers)), list(dict.fromkeys(passages))


def _as_reported(
    passages: list[Passage],
    breakers: tuple[Ref, ...],
    scenario: Scenario,
    before: Topology,
    after: Topology,
) -> tuple[Passage, ...]:
    """The flags that reach the control room. A breaker that trips is its own witness."""
    unreported = {*scenario.missing_indicators, *scenario.wrong_indicators} - set(breakers)
    spurious = set(scenario.wrong_indicators) - {passage.device for passage in passages}
    return (
        *(passage for passage in passages if passage.device not in unreported),
        *(
            Passage(device=link.device, source=link.other(node), target=node)
            for node, link in before.live.items()
            if link and link.device and link.device in spurious and node not in after.live
        ),
    )
