"""`Plant` is all that the gateway needs of the equipment."""

from typing import Protocol

from eneros_llm.domain import PlantState, Ref, Scenario, Step


class Plant(Protocol):
    """Equipment that gives its next state, for the gateway to store.

    It is called inside a transaction that may be rolled back, and by several processes, so it
    keeps nothing between calls.
    """

    def operate(self, state: PlantState, step: Step) -> tuple[PlantState, Ref | None]:
        """Returns the next revision, and any device that stuck, in which case nothing moved."""

    def elapse(self, state: PlantState, hours: float) -> tuple[PlantState, list[Ref]]:
        """Returns the same revision that much later, and the stores that ran empty or full."""

    def apply_fault(self, state: PlantState, scenario: Scenario) -> tuple[PlantState, Step]:
        """Returns the next revision, with a fault in it, and what protection opened."""

    def repair(self, state: PlantState, element: Ref) -> PlantState:
        """Returns the next revision, in which the element is neither faulted nor stuck."""
