"""Applies one time step of the profiles: the loads, and what renewables can give."""

from eneros_llm.domain import Change, Measurement, PlantState
from eneros_llm.grid.model.network import Network
from eneros_llm.grid.model.snapshot import Snapshot
from eneros_llm.plant.simulated.elapsing import store_derates
from eneros_llm.plant.simulated.transitions import merged_values, stranded_units
from eneros_llm.plant.status import next_revision

_SAME_MW = 1e-9


def measure(network: Network, state: PlantState, measurement: Measurement) -> PlantState:
    status = state.status
    grid = Snapshot.of(network, status)
    if measurement.profiled != status.profiled:
        grid = grid.with_status(profiled=measurement.profiled)
    # A scaling is lifted only once, as it is then the operator's to shed or to curtail by.
    lifted = set(status.profiled)
    moved = [
        *(c for c in measurement.setpoints if c.field != "scaling" or c.ref not in lifted),
        *(_within_curtailment(grid, offer) for offer in measurement.available),
        *store_derates(grid, measurement.hours),
    ]
    stopped = stranded_units(grid, grid.apply(moved)) if network.wiring.slack_units else ()
    measured = {(c.ref, c.field) for c in measurement.setpoints} if status.demand else ()
    return next_revision(
        state,
        time=measurement.time,
        available=measurement.available,
        profiled=measurement.profiled,
        values=merged_values(network, status.values, [*moved, *stopped]),
        tripped_units=status.tripped_units.union(change.ref for change in stopped),
        demand=tuple(own for own in status.demand if (own.ref, own.field) not in measured),
        marks=(),
    )


def _within_curtailment(grid: Snapshot, offer: Change) -> Change:
    """A setpoint below the last offer is a cap, which stays until the offer falls below it."""
    setpoint = grid.value(unit := offer.ref, "p_mw", 0)
    is_curtailed = setpoint < grid.offered.get(unit, setpoint) - _SAME_MW
    return Change.of(unit, "p_mw", min(offer.value, setpoint)) if is_curtailed else offer
