"""Operations, faults, repairs and tags."""

from collections.abc import Iterable
from typing import Any

from eneros_llm.domain import (
    Change,
    Fault,
    InputError,
    PlantState,
    Ref,
    Scenario,
    Status,
    Step,
    Tag,
    Trip,
    listed,
)
from eneros_llm.grid.network import Network
from eneros_llm.grid.plant.protection import as_reported, protect
from eneros_llm.grid.snapshot import Snapshot
from eneros_llm.grid.tables import FAULTABLE
from eneros_llm.grid.wiring import switching

_UNITS = ("gen", "sgen", "storage")


def check_scenario(network: Network, scenario: Scenario) -> None:
    if fault := scenario.fault:
        network.require(fault)
        if fault.element == "ext_grid" and not _is_unit(network, fault):
            raise InputError(
                f"{fault} cannot be faulted, as it is an infeed and not a generator. Name its bus, "
                "or give it a cost and a max_p_mw if it stands for one."
            )
        if not (fault.element in FAULTABLE or _is_unit(network, fault)):
            raise InputError(
                f"{fault} cannot be faulted. Name a line, a transformer, a bus or a generator."
            )
    indicators = (*scenario.missing_indicators, *scenario.wrong_indicators)
    if indicators and not fault:
        raise InputError("Indicators can only be missing or wrong for a fault. Name the fault.")
    for device in (*scenario.stuck, *indicators):
        network.require(device)
        if device not in network.wiring.kinds or device in network.wiring.sources:
            raise InputError(f"{device} is not a switching device on this grid. Name a switch.")


def _is_unit(network: Network, element: Ref) -> bool:
    return element.element in _UNITS or element in network.wiring.slack_units


def operate(network: Network, state: PlantState, step: Step) -> tuple[PlantState, Ref | None]:
    """The next state, and the device that failed to move if one did."""
    for change in step:
        if change.is_switching and change.ref in state.jammed:
            return advanced(state, stuck=state.status.stuck | {change.ref}), change.ref
    return _settle(state, Snapshot.of(network, state.status).apply(step)), None


def suffer(network: Network, state: PlantState, scenario: Scenario) -> tuple[PlantState, Step]:
    """The state after a scenario, and the breakers that protection opened."""
    state = state.model_copy(update={"jammed": state.jammed | set(scenario.stuck)})
    element = scenario.fault
    if element is None or any(fault.element == element for fault in state.faults):
        return advanced(state), ()
    grid = Snapshot.of(network, state.status)
    if _is_unit(network, element):
        return _lose_unit(state, grid, element)
    if element not in grid.topology.live:
        faults = (*state.faults, Fault(element=element, trip=None))
        reported = state.status.reported | {element}
        return advanced(state.model_copy(update={"faults": faults}), reported=reported), ()
    breakers, passages = protect(grid.topology, element, state.jammed)
    step = tuple(switching(breaker, False) for breaker in breakers)
    after, units = grid.apply(step), set[Ref]()
    while element in after.topology.live:  # generators that no breaker parts from it trip in turn
        units.add(unit := after.topology.supply_path(element)[-1])
        step += (switching(unit, False),)
        after = grid.apply(step)
    trip = Trip(
        id=grid.revision + 1,
        breakers=breakers,
        passages=as_reported(passages, breakers, scenario, grid.topology, after.topology),
        silent=scenario.missing_indicators,
        open_before=tuple(sorted(grid.topology.open)),
    )
    cut_off = {n for n in grid.topology.live if n.element == "bus" and n not in after.topology.live}
    status = _marked_before_fault(state.status).model_copy(
        update={
            "trips": (*state.status.trips, trip),
            "tripped": state.status.tripped | set(breakers),
            "tripped_units": state.status.tripped_units | units,
            "interrupted": state.status.interrupted | cut_off,
        }
    )
    faults = (*state.faults, Fault(element=element, trip=trip.id))
    return _settle(PlantState(status=status, faults=faults, jammed=state.jammed), after), step


def _lose_unit(state: PlantState, grid: Snapshot, unit: Ref) -> tuple[PlantState, Step]:
    lost = state.status.lost_units | {unit}
    if not grid.value(unit, "in_service"):
        return advanced(state, lost_units=lost), ()
    marks = {"lost_units": lost, "tripped_units": state.status.tripped_units | {unit}}
    status, step = _marked_before_fault(state.status), (switching(unit, False),)
    state = state.model_copy(update={"status": status.model_copy(update=marks)})
    return _settle(state, grid.apply(step)), step


def _marked_before_fault(status: Status) -> Status:
    earliest = status.values if status.before_first_fault is None else status.before_first_fault
    return status.model_copy(update={"before_fault": status.values, "before_first_fault": earliest})


def repair(state: PlantState, element: Ref) -> PlantState:
    """Clear an element's fault and free it if it was stuck. Nothing is switched."""
    faults = tuple(fault for fault in state.faults if fault.element != element)
    failed = sorted(state.jammed | state.status.lost_units)
    if faults == state.faults and element not in failed:
        broken = [*(fault.element for fault in state.faults), *failed]
        hint = f"These need repair: {listed(broken)}" if broken else "Nothing needs repair"
        raise InputError(f"{element} is neither faulted nor stuck. {hint}.")
    trips = tuple(t for t in state.status.trips if any(fault.trip == t.id for fault in faults))
    status, earliest = state.status, state.status.before_first_fault
    return advanced(
        PlantState(status=status, faults=faults, jammed=state.jammed - {element}),
        trips=trips,
        stuck=status.stuck - {element},
        reported=status.reported - {element},
        lost_units=status.lost_units - {element},
        before_fault=status.before_fault if trips or earliest is None else earliest,
    )


def hang_tags(state: PlantState, tags: Iterable[Tag]) -> PlantState:
    return advanced(state, tags=tuple(dict.fromkeys((*state.status.tags, *tags))))


def lift_tags(state: PlantState, element: Ref) -> PlantState:
    tags = tuple(tag for tag in state.status.tags if tag.element != element)
    if tags == state.status.tags:
        hint = f"Tags hang on {listed(tag.element for tag in tags)}" if tags else "No tag hangs"
        raise InputError(f"{element} is not tagged. {hint}.")
    return advanced(state, tags=tags)


def advanced(state: PlantState, **changed: Any) -> PlantState:
    status = state.status.model_copy(update={**changed, "revision": state.status.revision + 1})
    return state.model_copy(update={"status": status})


def _settle(state: PlantState, grid: Snapshot) -> PlantState:
    """The next state, with `grid`'s values and without the marks of what has recovered."""
    status = state.status
    tripped = status.tripped & grid.topology.open
    interrupted = frozenset(bus for bus in status.interrupted if bus not in grid.topology.live)
    units = frozenset(unit for unit in status.tripped_units if not grid.value(unit, "in_service"))
    recovered = not (status.trips or tripped or interrupted or units)
    return advanced(
        state,
        values=tuple(Change.of(ref, column, value) for (ref, column), value in grid.values.items()),
        tripped=tripped,
        tripped_units=units,
        interrupted=interrupted,
        before_fault=None if recovered else status.before_fault,
        before_first_fault=None if recovered else status.before_first_fault,
    )
