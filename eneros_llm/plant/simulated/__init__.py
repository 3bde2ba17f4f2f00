"""The simulated plant: pure transitions of its state, which only the gateway stores."""

from dataclasses import dataclass

from eneros_llm.domain import PlantState, Ref, Scenario, Step
from eneros_llm.grid import Network
from eneros_llm.plant.base import Plant
from eneros_llm.plant.simulated.elapsing import elapse
from eneros_llm.plant.simulated.transitions import apply_fault, operate, repair


@dataclass(frozen=True)
class SimulatedPlant(Plant):
    """A plant that exists only as a grid's model and its stored state."""

    network: Network

    def operate(self, state: PlantState, step: Step) -> tuple[PlantState, Ref | None]:
        return operate(self.network, state, step)

    def elapse(self, state: PlantState, hours: float) -> tuple[PlantState, list[Ref]]:
        return elapse(self.network, state, hours)

    def apply_fault(self, state: PlantState, scenario: Scenario) -> tuple[PlantState, Step]:
        return apply_fault(self.network, state, scenario)

    def repair(self, state: PlantState, element: Ref) -> PlantState:
        return repair(state, element)
