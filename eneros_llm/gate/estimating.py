"""Keeps the plant's powers at the estimate of the latest readings."""

import threading
import time
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from eneros_llm.config import Settings
from eneros_llm.domain import Change, Measurement, MeterReading, Ref, SuspectReading
from eneros_llm.gate.field import FieldTimes
from eneros_llm.gate.gateway import Gateway
from eneros_llm.gate.instructions import confirm_steps
from eneros_llm.grid import Snapshot, profile_changes
from eneros_llm.grid.analysis.estimation import Estimate, estimate_state
from eneros_llm.i18n import Text
from eneros_llm.ledger import Transaction
from eneros_llm.plant.simulated.observing import offers, with_estimate

_DEADBAND = 10
"""An estimate is stored if it moves some reading by so many tolerances, such as 0.001 pu."""
_SAME_SHARE = 0.01
_LARGE_BUSES = 2000
"""On a larger grid an estimate is followed by a pause as long, while readings gather."""
_TRIES = 3


class Estimating:
    """Estimates outside the ledger's lock, and stores the result if the grid has not moved."""

    def __init__(self, gateway: Gateway, settings: Settings) -> None:
        self._gateway, self._settings, self._ledger = gateway, settings, gateway.ledger
        self._lock, self._rests_until = threading.Lock(), 0.0

    @property
    def is_resting(self) -> bool:
        return time.monotonic() < self._rests_until

    def run(self, by: str, *, may_store: bool) -> tuple[Estimate | None, tuple[Change, ...]]:
        """Returns the estimate, if there are readings, and the instructed steps it confirms."""
        with self._lock:
            began = time.monotonic()
            found = next(filter(None, (self._try(by, may_store) for _ in range(_TRIES))), None)
            if len(self._gateway.network.bus_row) > _LARGE_BUSES:
                self._rests_until = 2 * time.monotonic() - began
        return found or (Estimate(failure=Text("the grid kept changing meanwhile")), ())

    def catch_up(self) -> None:
        """Takes in the readings that came during a pause, so that no order is judged without."""
        with self._ledger.transaction(write=False) as tx:
            times = FieldTimes.read(tx)
        if times.batches > times.fitted:
            self.run("telemetry", may_store=True)
            self._gateway.call_listeners()

    def _try(self, by: str, may_store: bool) -> tuple[Estimate | None, tuple[Change, ...]] | None:
        gateway, options = self._gateway, self._settings.telemetry
        grid = gateway.snapshot()
        with self._ledger.transaction() as tx:
            times, set_aside = FieldTimes.read(tx), _meters(suspect_readings(tx))
            at = times.advanced(tx, fitted=times.batches).metered or 0
            if not (readings := tx.telemetry.readings(at - options.max_age_secs)):
                return None, ()
        forecast = self._forecast(grid, moment := datetime.fromtimestamp(at, UTC))
        estimate = estimate_state(grid.apply(forecast), readings, is_forecast=bool(forecast))
        changes = tuple({(c.ref, c.field): c for c in (*forecast, *estimate.changes)}.values())
        if estimate.failure:
            return estimate, ()
        if not (after := grid.apply(changes)).flow.converged:
            return replace(estimate, failure=after.flow.failure), ()
        is_news = not grid.status.is_estimated or estimate.contradicted != grid.status.contradicted
        is_news = is_news or _meters(estimate.suspect) != set_aside
        is_news = is_news or (may_store and _differs(grid, after))
        step = Measurement(
            time=moment,
            hours=0,
            setpoints=changes,
            available=offers(grid, changes) if is_news else (),
        )
        return self._store(grid, step if is_news else None, estimate, readings, at, by)

    def _store(
        self,
        grid: Snapshot,
        step: Measurement | None,
        estimate: Estimate,
        readings: list[MeterReading],
        at: float,
        by: str,
    ) -> tuple[Estimate, tuple[Change, ...]] | None:
        gateway, options = self._gateway, self._settings.telemetry
        with self._ledger.transaction() as tx:
            if tx.revision() != grid.revision:
                return None
            FieldTimes.read(tx).advanced(tx, estimated=at)
            if not step:
                return estimate, ()
            state, advance = gateway.current(tx)
            state = with_estimate(gateway.network, state, step, estimate.contradicted)
            detail = {
                "at": step.time,
                "step": tx.telemetry.add_estimate(state.status.revision, step, readings),
                "readings": len(readings),
                "suspect": estimate.suspect,
                "contradicted": estimate.contradicted,
            }
            state = advance(state, "estimated", by, None, **detail)
            tx.telemetry.prune(at - 86_400 * options.retention_days, 1e6 * options.retention_mb)
            return estimate, confirm_steps(gateway, tx, state, advance)[1]

    def _forecast(self, grid: Snapshot, moment: datetime) -> tuple[Change, ...]:
        """Gives the profiles' powers for that moment, but for units that are being curtailed."""
        changes = profile_changes(self._settings, grid.network, moment, interpolate=True) or ()
        capped = {unit for unit, mw in grid.offered.items() if grid.value(unit, "p_mw", 0) < mw}
        return tuple(c for c in changes if c.ref not in capped and c.ref not in grid.shed)


def suspect_readings(tx: Transaction) -> tuple[SuspectReading, ...]:
    """Returns the readings that the latest stored estimate has set aside."""
    latest = tx.entries(last=1, kinds=["estimated"])
    return tuple(SuspectReading(**each) for entry in latest for each in entry.detail["suspect"])


def _meters(readings: Iterable[MeterReading]) -> set[tuple[Ref, str]]:
    return {(each.element, each.quantity) for each in readings}


def _differs(grid: Snapshot, other: Snapshot) -> bool:
    if not grid.flow.converged:
        return True
    moved = abs(other.flow.readings - grid.flow.readings) / grid.network.limits.tolerance
    is_off_more = abs(other.unserved_mw - grid.unserved_mw) > _SAME_SHARE * grid.unserved_mw + 1e-6
    return bool(is_off_more or np.nanmax(moved, initial=0) > _DEADBAND)
