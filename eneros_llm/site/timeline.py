"""The grid for people to look at: now, and at each step of a switching order, past or proposed."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from eneros_llm.domain import (
    PROTECTION,
    AuditEntry,
    Bilingual,
    Change,
    NotFoundError,
    Proposal,
    Ref,
    ScaledChange,
    Sentence,
    Step,
    SuspectReading,
    scaled_among,
    with_powers,
)
from eneros_llm.gate.estimating import suspect_readings
from eneros_llm.gate.judge import check_names
from eneros_llm.grid import Snapshot, scaled_changes
from eneros_llm.i18n import listed, term
from eneros_llm.ledger import Permit
from eneros_llm.orchestration import SiteServices
from eneros_llm.planning.scenarios import Scenario, describe_scenario, run_scenario


class TimelineEntry(Bilingual):
    """What led to a state of the grid. A fault's `changes` are what protection opened."""

    kind: Literal["before", "fault", "operation", "stuck", "earths", "tags", "scenario"]
    actor: str = ""
    time: str | None = None
    changes: Step = ()
    elements: tuple[Ref, ...] = ()
    """What was faulted, stuck, earthed or tagged, or what a scenario names."""
    supposed: Sentence = ""
    """A scenario in words."""
    scaled_changes: tuple[ScaledChange, ...] = ()

    def heading(self, name: Callable[[Ref], object] = lambda ref: ref) -> str:
        """Says what happened, apart from the changes. `name` gives what to call each element."""
        id = listed(map(name, self.elements))
        return {
            "before": term("label", "Before"),
            "fault": term("label", "Fault on {id}", id=id),
            "stuck": term("label", "{id} did not move", id=id),
            "earths": term("label", "Earth {id}", id=id),
            "tags": term("label", "Tag {id}", id=id),
            "scenario": term("label", "If {supposed}", supposed=self.supposed),
        }.get(self.kind, "")

    def shown_changes(self) -> tuple[Change, ...]:
        """The changes, worded with the powers that flow."""
        return with_powers(self.changes, self.scaled_changes)


class GridView(NamedTuple):
    """A state of the grid as people are shown it."""

    grid: Snapshot
    faults: frozenset[Ref]
    """Where the simulated faults really are. People are shown this, and agents never."""
    suspect: tuple[SuspectReading, ...] = ()
    """The readings that the latest estimate has set aside, for the grid as it is now."""


class Timeline(NamedTuple):
    """The steps of a switching order. The first entry is the grid before it."""

    entries: list[TimelineEntry]
    views: Callable[[Sequence[int]], list[GridView]]
    """Gives the grid after each of the entries with these numbers."""


def grid_name(services: SiteServices) -> str:
    with services.ledger.transaction(write=False) as tx:
        return str(tx.entries_between(0, 0)[0].detail["grid"])


def current_view(services: SiteServices) -> GridView:
    plant, grid = services.simulator.baseline(), services.gateway.snapshot()
    grid = grid if grid.revision == plant.revision else plant.snapshot()
    if not grid.status.is_estimated:
        return GridView(grid, plant.faults)
    with services.ledger.transaction(write=False) as tx:
        return GridView(grid, plant.faults, suspect_readings(tx))


def entries_of_run(services: SiteServices, run: str) -> list[AuditEntry]:
    with services.ledger.transaction(write=False) as tx:
        if run and (entries := tx.entries(run)):
            return entries
    raise NotFoundError("No run has the id {id!r:.40}. The audit lists them.", id=run)


def timeline_of_run(services: SiteServices, run: str) -> Timeline:
    """Returns the steps that a run really took. Each state includes all else that had happened."""
    entries = entries_of_run(services, run)
    trips = {e.revision: e for e in entries if e.kind == "executed" and e.actor == PROTECTION}
    told = [(e.revision, step) for e in entries if (step := _step_of(e, trips.get(e.revision)))]
    start = told[0][0] - 1 if told else entries[0].revision
    told.insert(0, (start, TimelineEntry(kind="before", time=entries[0].time)))

    def views(numbers: Sequence[int]) -> list[GridView]:
        plants = (services.simulator.recall(told[number][0]) for number in numbers)
        return [GridView(plant.snapshot(), plant.faults) for plant in plants]

    return Timeline([step for _, step in told], views)


def permit_by_id(services: SiteServices, permit_id: str) -> Permit:
    with services.ledger.transaction(write=False) as tx:
        if permit := tx.permit(permit_id):
            return permit
    raise NotFoundError("No approval has the id {id!r:.40}. The audit lists them.", id=permit_id)


def timeline_of_scenario(services: SiteServices, scenario: Scenario) -> Timeline:
    """Returns the grid now, and the grid as a scenario would leave it."""
    now = current_view(services)
    then = run_scenario(now.grid, scenario, services.settings)
    changed = (change.ref for change in (*scenario.changes, *then.switching))
    named = [*scenario.outages, *(addition.at for addition in scenario.add), *changed]
    supposed = describe_scenario(now.grid, scenario)
    entry = TimelineEntry(kind="scenario", elements=named, supposed=supposed)
    views = now, GridView(then.grid, now.faults)
    return Timeline([TimelineEntry(kind="before"), entry], lambda ns: [views[n] for n in ns])


def timeline_of_order(services: SiteServices, order: Proposal) -> Timeline:
    """Returns what changes would do to the grid as it is. The gate has not judged them."""
    now = current_view(services)
    check_names(now.grid, order)
    steps, entries = order.steps(), [TimelineEntry(kind="before")]
    for step in steps:
        scaled = scaled_changes(now.grid, step)
        entries.append(TimelineEntry(kind="operation", changes=step, scaled_changes=scaled))

    def views(numbers: Sequence[int]) -> list[GridView]:
        made = ([change for step in steps[:number] for change in step] for number in numbers)
        return [GridView(now.grid.apply(each), now.faults) if each else now for each in made]

    return Timeline(entries, views)


def timeline_of_permit(services: SiteServices, permit_id: str) -> Timeline:
    """Returns what a permit would do to the grid on which the gate judged it."""
    permit = permit_by_id(services, permit_id)
    plant = services.simulator.recall(permit.revision - permit.done)
    steps, states = [TimelineEntry(kind="before")], [plant.snapshot()]
    before = GridView(states[0], plant.faults)
    if fault := permit.asked.reported_fault:
        trip = plant.fault(fault)
        steps.append(TimelineEntry(kind="fault", actor=PROTECTION, changes=trip, elements=(fault,)))
        states.append(plant.snapshot())
    for step in permit.verdict.steps:
        scaled = scaled_among(step, permit.verdict.scaled_changes)
        steps.append(
            TimelineEntry(kind="operation", actor=permit.agent, changes=step, scaled_changes=scaled)
        )
        states.append(states[-1].apply(step))
    if earths := permit.asked.earths:
        earthed = [earth.element for earth in earths]
        steps.append(TimelineEntry(kind="earths", actor=permit.agent, elements=earthed))
        states.append(states[-1].with_status(earths=(*states[-1].status.earths, *earths)))
    if tags := permit.asked.tags:
        status = states[-1].status.model_copy(update={"tags": (*states[-1].status.tags, *tags)})
        steps.append(
            TimelineEntry(kind="tags", actor=permit.agent, elements=[t.element for t in tags])
        )
        states.append(replace(states[-1], status=status))
    views = [before, *(GridView(state, plant.faults) for state in states[1:])]
    return Timeline(steps, lambda numbers: [views[number] for number in numbers])


def _step_of(entry: AuditEntry, trip: AuditEntry | None) -> TimelineEntry | None:
    detail, who = entry.detail, {"actor": entry.actor, "time": entry.time}
    match entry.kind:
        case "scenario" if fault := detail["scenario"]["fault"]:
            opened = trip.detail["changes"] if trip else ()
            return TimelineEntry(
                kind="fault", actor=PROTECTION, time=entry.time, changes=opened, elements=[fault]
            )
        case "executed" | "confirmed" if entry is not trip:
            changes, scaled = detail["changes"], detail.get("scaled_changes", ())
            return TimelineEntry(kind="operation", changes=changes, scaled_changes=scaled, **who)
        case "stuck":
            return TimelineEntry(kind="stuck", elements=[detail["device"]], **who)
        case "earthed":
            earthed = [earth["element"] for earth in detail["earths"]]
            return TimelineEntry(kind="earths", elements=earthed, **who)
        case "tagged":
            return TimelineEntry(
                kind="tags", elements=[tag["element"] for tag in detail["tags"]], **who
            )
    return None
