"""Records the field's reports of devices and meters. They are audited, and never judged."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from eneros_llm.domain import (
    FLAG_FIELDS,
    PROTECTION,
    Change,
    Facts,
    MeterReading,
    ObservedState,
    PlantState,
    Ref,
)
from eneros_llm.domain.actions import SWITCHING_FIELDS
from eneros_llm.gate.field import FieldTimes
from eneros_llm.gate.gateway import Gateway
from eneros_llm.gate.instructions import confirm_steps, work_behind
from eneros_llm.grid import Snapshot, switching
from eneros_llm.ledger import Report, Transaction
from eneros_llm.plant.simulated.observing import observe, observed_trip

TRIP_SECS = 300
"""How far apart a breaker's opening and its indications may be reported."""


@dataclass
class Recorded:
    """What was news in a batch."""

    changes: list[Change] = field(default_factory=list)
    confirmed: list[Change] = field(default_factory=list)
    tripped: tuple[Ref, ...] = ()
    late: int = 0
    readings: int = 0
    """How many readings were in time."""
    has_new_values: bool = False
    """Whether any of those differs from the one before."""


def record_batch(
    gateway: Gateway,
    states: Sequence[ObservedState],
    readings: Sequence[MeterReading],
    now: datetime,
    by: str,
) -> Recorded:
    """Stores a batch whole, in the order of its times. A row with no time is of this moment."""
    with gateway.ledger.transaction() as tx:
        batch = _Batch(gateway, tx, now.timestamp(), by)
        batch.add_states(states)
        batch.add_readings(readings)
    return batch.recorded


class _Batch:
    def __init__(self, gateway: Gateway, tx: Transaction, now: float, by: str) -> None:
        self._gateway, self._tx, self._now, self._by = gateway, tx, now, by
        self._times, self.recorded = FieldTimes.read(tx), Recorded()

    def _time(self, row: ObservedState | MeterReading) -> float:
        return min(row.time.timestamp(), self._now) if row.time else self._now

    def add_states(self, states: Sequence[ObservedState]) -> None:
        if not states:
            return
        self._state, self._advance = self._gateway.current(self._tx)
        known, news = self._tx.telemetry.latest(of_meters=False), list[ObservedState]()
        for rows in self._simultaneous(states, known):
            news += self._apply(rows, known)
        self._look_for_trip(states, news, known)
        self._times = self._times.advanced(self._tx, heard=max(map(self._time, states)))

    def _simultaneous(
        self, states: Sequence[ObservedState], known: dict[tuple[str, str], Report]
    ) -> Iterator[list[ObservedState]]:
        """Yields the rows of each moment in turn, less the late. No cell comes twice in one."""
        rows: dict[tuple[str, str], ObservedState] = {}
        for row in sorted(states, key=self._time):
            key = str(row.ref), row.field
            if rows and (key in rows or self._time(row) != self._time(next(iter(rows.values())))):
                yield [*rows.values()]
                rows = {}
            if row.time and key in known and row.time.timestamp() <= known[key].at:
                self.recorded.late += 1
            else:
                rows[key] = row
        if rows:
            yield [*rows.values()]

    def _apply(
        self, rows: list[ObservedState], known: dict[tuple[str, str], Report]
    ) -> list[ObservedState]:
        """Stores the rows of one moment, and returns those that were news."""
        grid, at, news = self._grid(), self._time(rows[0]), []
        for row in rows:
            earlier = known.get(key := (str(row.ref), row.field))
            flags = {
                "stuck": row.ref in grid.status.stuck,
                "fault_passed": earlier and earlier.value,
            }
            was = (
                flags[row.field] if row.field in FLAG_FIELDS else grid.value(row.ref, row.field, 0)
            )
            news += [row] * (row.value != was)
            since = at if row.value != was else earlier and earlier.more
            known[key] = Report(
                *key, row.time.timestamp() if row.time else at, float(row.value), since
            )
        self._tx.telemetry.put((known[str(r.ref), r.field] for r in rows), of_meters=False)
        facts = Facts(
            changes=tuple(row.as_change() for row in news if row.field not in FLAG_FIELDS),
            stuck=tuple(row.ref for row in news if row.field == "stuck" and row.value),
            freed=tuple(row.ref for row in news if row.field == "stuck" and not row.value),
        )
        if facts != Facts():
            self._store(facts, at)
        if facts.changes:
            self._tx.telemetry.forget_readings(at)
            self._times = self._times.advanced(self._tx, switched=at)
            self._state, done = confirm_steps(self._gateway, self._tx, self._state, self._advance)
            self.recorded.changes += facts.changes
            self.recorded.confirmed += done
        return news

    def _look_for_trip(
        self,
        states: Sequence[ObservedState],
        news: list[ObservedState],
        known: dict[tuple[str, str], Report],
    ) -> None:
        """Takes breakers that opened lately, with indicators that flagged lately, as a trip.

        An indicator stays set after its fault. So it counts from when it flagged, or if it comes in
        one batch with the opening.
        """
        grid, kinds = self._grid(), self._gateway.network.wiring.kinds
        has_opened = any(
            kinds.get(c.ref) == "breaker" and c.is_switching and not c.value for c in news
        )
        if not (has_opened or any(row.field == "fault_passed" for row in news)):
            return
        at, beside = max(map(self._time, news)), {(str(row.ref), row.field) for row in states}
        lately = [
            (Ref.parse(each.element), each)
            for each in known.values()
            if at - TRIP_SECS <= (each.more or 0)
            or (has_opened and each.name == "fault_passed" and each.key in beside)
        ]
        flags = {ref: each.value for ref, each in lately if each.name == "fault_passed"}
        passed = {ref for ref, value in flags.items() if value}
        has_flagged = any(row.field == "fault_passed" for row in news)
        if not has_flagged:  # an opening that isolates a known fault is no new one
            passed -= {p.device for trip in grid.status.trips for p in trip.passages}
        opened = [
            ref
            for ref, each in lately
            if each.name in SWITCHING_FIELDS
            and kinds.get(ref) == "breaker"
            and ref in grid.topology.open
        ]
        if trip := observed_trip(grid, sorted(opened), passed, flags.keys() - passed):
            self._store(Facts(trip=trip), at)
            changes = [switching(breaker, False) for breaker in trip.breakers]
            self._tx.record("executed", PROTECTION, None, changes=changes)
            self.recorded.tripped = trip.breakers

    def add_readings(self, readings: Sequence[MeterReading]) -> None:
        known, kept = self._tx.telemetry.latest(of_meters=True) if readings else {}, {}
        for row in sorted(readings, key=self._time):
            earlier, at = known.get(key := (str(row.element), row.quantity)), self._time(row)
            stated = row.time.timestamp() if row.time else at
            if at < self._times.switched or (row.time and earlier and stated <= earlier.at):
                self.recorded.late += 1
                continue
            kept[key] = Report(*key, stated, row.value, row.std)
            self.recorded.has_new_values |= not earlier or earlier[3:] != kept[key][3:]
        if kept:
            self._tx.telemetry.put(kept.values(), of_meters=True)
            latest = min(max(each.at for each in kept.values()), self._now)
            self._times = self._times.advanced(
                self._tx, heard=latest, metered=latest, batches=self._times.batches + 1
            )
            self.recorded.readings = len(kept)

    def _grid(self) -> Snapshot:
        return Snapshot.of(self._gateway.network, self._state.status)

    def _store(self, facts: Facts, at: float) -> None:
        work = work_behind(self._tx, facts.changes)
        state: PlantState = observe(self._gateway.network, self._state, facts, work)
        time = datetime.fromtimestamp(at, UTC)
        told = {"facts": facts, "at": time} | ({"for_work": work} if work else {})
        self._state = self._advance(state, "observed", self._by, None, **told)
