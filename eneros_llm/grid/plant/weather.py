"""Time passes: loads and the weather move on, and stores fill or drain."""

from collections.abc import Iterator

from eneros_llm.domain import Change, Measurement, PlantState, Ref
from eneros_llm.grid.network import Network
from eneros_llm.grid.plant.transitions import advanced
from eneros_llm.grid.snapshot import Snapshot

_SAME_MW = 1e-9


def measure(network: Network, state: PlantState, measurement: Measurement) -> PlantState:
    status, grid = state.status, Snapshot.of(network, state.status)
    hours = (measurement.time.timestamp() - (status.time or measurement.time).timestamp()) / 3600
    moved = [
        *measurement.setpoints,
        *(_within_curtailment(grid, offer) for offer in measurement.available),
        *_charged(grid, min(max(hours, 0), measurement.hours), measurement.hours),
    ]
    cells = {(change.ref, change.field): change for change in (*status.values, *moved)}
    return advanced(
        state,
        time=measurement.time,
        available=measurement.available,
        values=tuple(c for cell, c in cells.items() if c.value != network.cell(*cell)),
    )


def _within_curtailment(grid: Snapshot, offer: Change) -> Change:
    """A setpoint below the last offer is a cap, which stays until the weather falls below it."""
    setpoint = grid.value(offer.ref, "p_mw", 0)
    is_curtailed = setpoint < grid.offered.get(offer.ref, setpoint) - _SAME_MW
    return Change.of(offer.ref, "p_mw", min(offer.value, setpoint)) if is_curtailed else offer


def _charged(grid: Snapshot, hours: float, next_hours: float) -> Iterator[Change]:
    """Each store's new charge. One that would overrun in the next step is held back."""
    for store in (ref for ref in grid.network.bus_of if ref.element == "storage"):
        percent, full = grid.value(store, "soc_percent"), grid.value(store, "max_e_mwh")
        is_running = grid.value(store, "in_service") and grid.is_live(store)
        if percent is None or not (full and is_running) or grid.network.follows_a_profile(store):
            continue
        setpoint, empty = grid.value(store, "p_mw", 0), grid.value(store, "min_e_mwh", 0)
        if not (rate_mw := _stored_mw(grid, store)):
            continue
        stored = full * percent / 100
        stored = min(max(stored + rate_mw * hours, min(empty, stored)), full)
        yield Change.of(store, "soc_percent", 100 * stored / full)
        room = max(full - stored if rate_mw > 0 else stored - empty, 0)
        if room < abs(rate_mw) * next_hours:
            yield Change.of(store, "p_mw", setpoint * room / (abs(rate_mw) * next_hours))


def _stored_mw(grid: Snapshot, store: Ref) -> float:
    p_mw, efficiency = grid.output(store), grid.network.efficiency(store)
    return p_mw * efficiency if p_mw > 0 else p_mw / efficiency
