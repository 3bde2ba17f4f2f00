"""One search for the order that feeds the most dead load, on as little of the grid as will do."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from eneros_llm.config import SafetySettings, Settings
from eneros_llm.domain import Proposer, Violation
from eneros_llm.grid import Snapshot
from eneros_llm.grid.analysis.reduction import Reduction
from eneros_llm.planning.opf.goal import no_progress
from eneros_llm.planning.restoration.dead_area import DeadArea, cold_load_changes, find_dead_area
from eneros_llm.planning.restoration.greedy import Greedy
from eneros_llm.planning.restoration.transfers import Transfers
from eneros_llm.planning.switching.evaluator import Evaluator, Order
from eneros_llm.planning.switching.operating_order import operating_order

MOST_BUSES_SEARCHED_WHOLE = 600
_BEFORE_REDUCING = 200
_MARGINS = (0, 1)
"""A plan from a reduced grid that the whole one refuses is searched for again with a margin."""


class Found(NamedTuple):
    order: Order
    obstacle: Violation | None
    """What stopped the next pickup, if load that could be reached stays dead."""


@dataclass(frozen=True)
class Search:
    """The terms of a search. `advance` is told what it spends of `max_evaluations`."""

    settings: Settings
    tripped_only: bool
    by: Proposer | None = None
    advance: Callable[[int], None] = no_progress
    at_cold_start: bool = True

    def area(self, grid: Snapshot) -> DeadArea:
        return find_dead_area(grid, self.settings, tripped_only=self.tripped_only)

    def run(self, grid: Snapshot) -> Found:
        area, safety = self.area(grid), self.settings.safety
        budget = self.settings.restoration.max_evaluations
        whole = self._evaluator(grid, safety, budget, has_load=bool(area.loads))
        quick = self._by_reclosing(whole, area) or self._by_pickups(whole, area)
        order, next_pickups = quick or self._searched(whole, area)
        order = Greedy(whole, area).with_reclosing(order)
        obstacle = next((v for more in next_pickups for v in whole.violations(order, more)), None)
        return Found(operating_order(grid, safety, order, whole.cold), obstacle)

    def _by_reclosing(self, whole: Evaluator, area: DeadArea) -> tuple[Order, list[Order]] | None:
        """Recloses, if that feeds everyone, since it takes less time than reducing a large grid."""
        greedy = Greedy(whole, area)
        return (order, []) if greedy.is_complete(order := greedy.reclosing()) else None

    def _by_pickups(self, whole: Evaluator, area: DeadArea) -> tuple[Order, list[Order]] | None:
        """On a large grid, tries pickups alone for less than it would take to reduce the grid."""
        if len(whole.grid.network.bus_row) <= MOST_BUSES_SEARCHED_WHOLE:
            return None
        kept, whole.budget = whole.budget, min(whole.budget, _BEFORE_REDUCING)
        order = (greedy := Greedy(whole, area)).best_plan()
        is_final = greedy.is_complete(order) and not whole.is_spent
        whole.budget = kept
        return (order, []) if is_final else None

    def _searched(self, whole: Evaluator, area: DeadArea) -> tuple[Order, list[Order]]:
        safety, budget = whole.safety, whole.budget
        for small in self._reduced(whole, area):
            # A site's rules and its outages may name any element, so they wait for the whole grid.
            plain = SafetySettings(**safety.model_dump() | {"n_minus_1": False})
            # The other half is the time that reducing and checking on the whole grid take.
            evaluator = self._evaluator(small, plain, min(whole.budget, budget // 2))
            order, next_pickups = self._orders(evaluator, self.area(small))
            whole.budget = evaluator.budget
            if not whole.violations((), order):
                return order, next_pickups
            whole.budget = max(whole.budget, budget // 4)
        return self._orders(whole, area)

    def _evaluator(
        self, grid: Snapshot, safety: SafetySettings, budget: int, *, has_load: bool = True
    ) -> Evaluator:
        factor = self.settings.restoration.cold_load_factor
        cold = cold_load_changes(grid, factor) if has_load and self.at_cold_start else []
        return Evaluator(grid, safety, budget, cold, advance=self.advance)

    def _reduced(self, whole: Evaluator, area: DeadArea) -> Iterator[Snapshot]:
        if len(whole.grid.network.bus_row) > MOST_BUSES_SEARCHED_WHOLE:
            reduction = Reduction(whole.grid, area.nodes, whole.cold)
            yield from map(reduction.snapshot, _MARGINS if reduction.is_useful else ())

    def _orders(self, evaluator: Evaluator, area: DeadArea) -> tuple[Order, list[Order]]:
        """Gives the best order, and the smallest pickups that could follow it."""
        greedy, options = Greedy(evaluator, area), self.settings.restoration
        order = greedy.best_plan()
        if (options.transfers or options.setpoints) and not greedy.is_complete(order):
            order = Transfers(evaluator, area, options).improve(order, self.by)
        return order, greedy.smallest_pickups(order)
