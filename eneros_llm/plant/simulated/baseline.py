"""A copy of the plant that nobody operates, to measure the agents against."""

from eneros_llm.domain import Change, Measurement, PlantState, Ref, Scenario, Step
from eneros_llm.grid.model.network import Network
from eneros_llm.grid.model.snapshot import Snapshot
from eneros_llm.grid.model.wiring import switching
from eneros_llm.plant.simulated.elapsing import elapse_until
from eneros_llm.plant.simulated.time_step import measure
from eneros_llm.plant.simulated.transitions import apply_fault, operate, repair


class BaselinePlant:
    """A plant in which only protection acts, and the crew recloses after a repair."""

    def __init__(self, network: Network, state: PlantState) -> None:
        self._network, self._state = network, state
        self._grid: Snapshot | None = None

    def snapshot(self) -> Snapshot:
        self._grid = Snapshot.of(self._network, self._state.status)  # held, for the next step
        return self._grid

    @property
    def revision(self) -> int:
        return self._state.status.revision

    @property
    def faults(self) -> frozenset[Ref]:
        """The elements that are really faulted, which the indicators tell only roughly."""
        return frozenset(fault.element for fault in self._state.faults)

    def measure(self, measurement: Measurement) -> None:
        self._state = elapse_until(self._network, self._state, measurement)
        self._state = measure(self._network, self._state, measurement)

    def fault(self, element: Ref) -> Step:
        self._state, trip = apply_fault(self._network, self._state, Scenario(fault=element))
        return trip

    def repair(self, element: Ref) -> None:
        self._state = repair(self._state, element)
        status = self._state.status
        for breaker in sorted(status.tripped):
            closed = self.snapshot().apply([step := switching(breaker, True)])
            if not any(fault.element in closed.topology.live for fault in self._state.faults):
                self._move(step)
        for unit in sorted(status.tripped_units - status.lost_units):
            self._move(switching(unit, True))

    def _move(self, change: Change) -> None:
        self._state, _ = operate(self._network, self._state, (change,))
