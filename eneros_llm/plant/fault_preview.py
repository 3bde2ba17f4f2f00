"""What a fault would do, worked out from what agents may know. It has no plant to move."""

from eneros_llm.domain import PlantState, Ref, Scenario
from eneros_llm.grid.model.snapshot import Snapshot
from eneros_llm.plant.simulated.transitions import apply_fault


def after_fault(grid: Snapshot, element: Ref) -> Snapshot:
    """Returns the grid once protection has tripped. Switches known to be stuck stay so."""
    known = PlantState(status=grid.as_status(), jammed=grid.status.stuck)
    after, _ = apply_fault(grid.network, known, Scenario(fault=element))
    return Snapshot.of(grid.network, after.status)
