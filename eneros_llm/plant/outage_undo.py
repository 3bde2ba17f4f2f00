"""Keeps the record of what planned outages have changed, for recovery to undo."""

from collections.abc import Iterable

from eneros_llm.domain import Change, PlantState, Ref, Status, Step, Undo
from eneros_llm.grid.model.network import Network
from eneros_llm.plant.reported import Work, cell_name, is_reached
from eneros_llm.plant.status import with_entries

_UNITS = ("gen", "sgen", "storage", "ext_grid")


def with_outage_undo(
    network: Network, before: Status, after: PlantState, step: Step, work_on: Iterable[Ref]
) -> PlantState:
    """Returns `after` with the record brought up to date. `work_on` is what the order tags."""
    if not ((work := tuple(work_on)) or before.outage_undo):
        return after
    record = {(undo.change.ref, undo.change.field): undo for undo in before.outage_undo}
    values = {(change.ref, change.field): change.value for change in before.values}
    for change in filter(_is_recorded, step):
        cell = change.ref, change.field
        was = values.get(cell, network.cell(*cell))
        if was is None or was == change.value:
            continue
        undo = record.get(cell)
        if undo and work and undo.change.value != was:
            record[cell] = Undo(change=undo.change, work_on=tuple(sorted({*undo.work_on, *work})))
        elif work and not (change.is_switching and change.value):
            record[cell] = Undo(change=Change.of(*cell, was), work_on=work)
        elif undo and not min(was, undo.change.value) <= change.value <= max(
            was, undo.change.value
        ):
            del record[cell]  # someone has chosen another value since
    now = {(change.ref, change.field): change.value for change in after.status.values}
    # The baseline may hold the outage's setpoints, so what is undone outranks it until it ends.
    kept = (
        undo
        for cell, undo in record.items()
        if after.status.baseline is not None
        or undo.change.value != now.get(cell, network.cell(*cell))
    )
    return with_entries(after, outage_undo=tuple(kept))


def with_reported_undo(
    network: Network, before: Status, after: PlantState, reported: Step, work: Work
) -> PlantState:
    """Does the same for changes that telemetry reports, which are never quite as they were asked.

    A setpoint that is nearly back counts as undone, and one that only wavers as not moved.
    """
    if not (work or before.outage_undo):
        return after
    values = {(change.ref, change.field): change.value for change in before.values}
    for change in filter(_is_recorded, reported):
        cell, record = (change.ref, change.field), after.status.outage_undo
        work_on = [*map(Ref.parse, work.get(cell_name(change), ()))]
        undo = next((u for u in record if (u.change.ref, u.change.field) == cell), None)
        if not work_on and undo and is_reached(undo.change, change.value):
            undone = undo.model_copy(update={"change": change})
            record = tuple(undone if each is undo else each for each in record)
            after = with_entries(after, outage_undo=record)
        elif work_on or (undo and not is_reached(change, values.get(cell, undo.change.value))):
            known = before.model_copy(update={"outage_undo": record})
            after = with_outage_undo(network, known, after, (change,), work_on)
    return with_outage_undo(network, after.status, after, (), ())


def _is_recorded(change: Change) -> bool:
    """Whether it is a unit's or a setpoint's. Switches and loads have their own way back."""
    return change.element in _UNITS if change.is_switching else change.element != "load"
