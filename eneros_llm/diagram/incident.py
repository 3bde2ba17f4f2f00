"""What a report tells of: a run's steps, after the faults that the run was started for."""

from typing import NamedTuple

from eneros_llm.domain import PROTECTION, AuditEntry, Change, Facts, Ref, Run, Trip
from eneros_llm.ledger import Transaction
from eneros_llm.orchestration import SiteServices
from eneros_llm.site.timeline import GridView, TimelineEntry, entries_of_run, timeline_of_run

_MOST_REPORTS = 1000
"""A trip's breakers are looked for in this many of the field's reports before it."""


class Supply(NamedTuple):
    lost_mw: float
    restored_mw: float


class Incident(NamedTuple):
    timeline: list[TimelineEntry]
    views: list[GridView]
    """The grid after each step of the timeline."""
    entries: list[AuditEntry]
    supply: Supply | None
    """None if there was no fault."""


class _Fault(NamedTuple):
    step: TimelineEntry
    entries: list[AuditEntry]


def incident_of(services: SiteServices, run: Run) -> Incident:
    """Returns a run's steps. Those of `fdir` follow the faults that were there when it began."""

    def view_at(revision: int) -> GridView:
        plant = services.simulator.recall(revision)
        return GridView(plant.snapshot(), plant.faults)

    timeline, views_at = timeline_of_run(services, run.id)
    views, entries = views_at(range(len(timeline))), entries_of_run(services, run.id)
    off_mw = [view.grid.unserved_mw for view in views]
    own = [number for number, step in enumerate(timeline) if step.kind == "fault"]
    lost_mw = sum(off_mw[number] - off_mw[number - 1] for number in own)
    restored_mw = max(off_mw[0] + lost_mw - off_mw[-1], 0)
    with services.ledger.transaction(write=False) as tx:
        earlier = _faults_before(tx, entries[0], views[0]) if run.workflow == "fdir" else []
    if earlier:
        spans = [(fault.entries[0].revision - 1, fault.entries[-1].revision) for fault in earlier]
        pairs = [(view_at(before), view_at(after)) for before, after in spans]
        lost_mw += sum(after.grid.unserved_mw - before.grid.unserved_mw for before, after in pairs)
        began = TimelineEntry(kind="before", time=earlier[0].step.time)
        timeline = [began, *(fault.step for fault in earlier), *timeline[1:]]
        views = [pairs[0][0], *(after for _, after in pairs), *views[1:]]
        entries = [*(entry for fault in earlier for entry in fault.entries), *entries]
    supply = Supply(lost_mw, restored_mw) if own or earlier else None
    return Incident(timeline, views, entries, supply)


def _faults_before(tx: Transaction, started: AuditEntry, start: GridView) -> list[_Fault]:
    """Returns the unrepaired faults, simulated or reported, that no `fdir` has seen through."""
    since, status = _last_healed(tx, started), start.grid.status
    simulated: dict[Ref, AuditEntry] = {}
    for entry in tx.entries(kinds=["scenario", "repaired"], after=since, until=started.seq):
        if entry.kind == "repaired":
            simulated.pop(Ref.parse(entry.detail["element"]), None)
        elif fault := entry.detail["scenario"]["fault"]:
            simulated.setdefault(Ref.parse(fault), entry)
    unrepaired = start.faults | status.lost_units
    found = [_simulated(tx, ref, entry) for ref, entry in simulated.items() if ref in unrepaired]
    reported = (_reported(tx, trip) for trip in status.trips if trip.zone)
    found += [fault for fault in reported if since < fault.entries[-1].seq < started.seq]
    return sorted(found, key=lambda fault: fault.entries[0].seq)


def _last_healed(tx: Transaction, started: AuditEntry) -> int:
    """Returns the entry at which the last `fdir` to complete before this one ended, or 0."""
    until = started.seq
    while ended := tx.entries(last=1, kinds=["ended"], actor="fdir", until=until):
        if ended[0].detail["status"] == "completed":
            return ended[0].seq
        until = ended[0].seq - 1
    return 0


def _simulated(tx: Transaction, element: Ref, entry: AuditEntry) -> _Fault:
    trips = tx.entries(kinds=["executed"], actor=PROTECTION, after=entry.seq, until=entry.seq + 1)
    opened = trips[0].detail["changes"] if trips else ()
    step = TimelineEntry(
        kind="fault", actor=PROTECTION, time=entry.time, changes=opened, elements=[element]
    )
    return _Fault(step, [entry, *trips])


def _reported(tx: Transaction, trip: Trip) -> _Fault:
    """Returns a trip with the reports of its breakers, which may come before the indicators'."""
    (told,) = tx.entries_between(trip.id, trip.id)
    openings = dict[Ref, tuple[AuditEntry, Change]]()
    for entry in tx.entries(last=_MOST_REPORTS, kinds=["observed"], until=told.seq):
        changes = Facts(**entry.detail["facts"]).changes
        openings |= {c.ref: (entry, c) for c in changes if c.ref in trip.breakers and not c.value}
    by_seq = {entry.seq: entry for entry, _ in openings.values()} | {told.seq: told}
    entries, opened = [by_seq[seq] for seq in sorted(by_seq)], [c for _, c in openings.values()]
    step = TimelineEntry(
        kind="fault", actor=PROTECTION, time=entries[0].time, changes=opened, elements=trip.zone
    )
    return _Fault(step, entries)
