"""The first stage of restoration: recloses, then feeds dead islands through ties as they are."""

from collections.abc import Callable, Iterable, Sequence

from eneros_llm.config import Settings
from eneros_llm.domain import Change, Ref, Violation
from eneros_llm.grid import GENERATION, Snapshot, switching
from eneros_llm.planning.pickups import DeadArea, Pickup, Tie, Worth, ties
from eneros_llm.rules import Transition, check_step

Order = tuple[Change, ...]


class Greedy:
    """Greedy roll-outs, one from each first move, within a budget of evaluations."""

    def __init__(self, grid: Snapshot, settings: Settings, area: DeadArea) -> None:
        self.grid, self.area, self.safety = grid, area, settings.safety
        self.budget = settings.restoration.max_evaluations
        self.cold = _cold_start(grid, settings.restoration.cold_load_factor)
        self._tried: dict[frozenset[Ref], list[Violation]] = {}

    def best_plan(self) -> Order:
        base = self._reclosed()
        best = self._rolled_out(base)
        options = list(ties(self.grid.apply(base), self.area))
        # Splitting an island costs an opening and a second tie; no plan with a split beats that.
        fewest = len(base) + len({tie.whole.buses for tie in options}) + 2
        families: list[Callable[[Tie], list[Pickup]]] = [_whole_or_one_cut, Tie.growing]
        for family in families:
            for tie in options:
                if self._restored(best) == self.area.loads.keys() and len(best) <= fewest:
                    return best
                if first := self._largest_safe(base, family(tie)):
                    best = max(best, self._rolled_out(self._then(base, first)), key=self._rank)
        return best

    def with_reclosing(self, order: Order) -> Order:
        """Also close the tripped breakers that feed no load, such as a parallel transformer's."""
        grid = self.grid
        for breaker in sorted(grid.status.tripped - grid.locked):
            before, step = grid.apply(order), (switching(breaker, True),)
            woken = before.apply(step).topology.live.keys() - before.topology.live.keys()
            useful = before.is_live(breaker) and (
                not woken or any(n.element == "bus" for n in woken)
            )
            if breaker in before.topology.open and useful and woken <= self.area.nodes:
                order += step if not self._violations(order, step) else ()
        return order

    def obstacle(self, order: Order) -> Violation | None:
        options = ties(self.grid.apply(order), self.area)
        smallest = (tie.growing()[0] for tie in options)
        return next((v for p in smallest for v in self._violations(order, p.changes)), None)

    def _reclosed(self) -> Order:
        order: Order = ()
        for breaker in sorted(self.grid.status.tripped):
            options = ties(self.grid.apply(order), self.area)
            wholes = [tie.whole for tie in options if tie.devices == (breaker,)]
            if pickup := self._largest_safe(order, wholes):
                order = self._then(order, pickup)
        return order

    def _rolled_out(self, order: Order) -> Order:
        while options := list(ties(self.grid.apply(order), self.area)):
            pickup = (
                self._largest_whole(order, options)
                or self._largest_safe(order, [p for tie in options for p in _whole_or_one_cut(tie)])
                or self._largest_safe(order, [p for tie in options for p in tie.growing()])
            )
            if not pickup:
                break
            order = self._then(order, pickup)
        return order

    def _largest_whole(self, order: Order, options: list[Tie]) -> Pickup | None:
        """The common case, tried first: one tie takes all of the largest island."""
        most = max(tie.whole.worth for tie in options)
        return self._largest_safe(order, [t.whole for t in options if t.whole.worth == most])

    def _largest_safe(self, order: Order, pickups: Iterable[Pickup]) -> Pickup | None:
        """Bisects, taking it that a tie which cannot feed some buses cannot feed more."""
        best = None
        left = sorted(pickups, key=lambda p: (p.worth, -len(p.changes)), reverse=True)
        while left and self.budget > 0:
            # Of equals, the one with the fewest operations is tried first.
            trial = next(p for p in left if p.worth == left[len(left) // 2].worth)
            if self._violations(order, trial.changes):
                left = [p for p in left if not (p.tie == trial.tie and p.buses >= trial.buses)]
            else:
                best, left = trial, [p for p in left if p.worth > trial.worth]
        return best

    def _violations(self, order: Order, changes: Sequence[Change]) -> list[Violation]:
        """What the last of `changes` breaks, in the grid as it is or at a cold start."""
        *setup, last = changes
        before = self.grid.apply([*order, *setup])
        key = before.apply([last]).topology.open
        if key not in self._tried:
            self.budget -= 1
            found = check_step(Transition(self.grid, before, (last,), self.safety))
            if not found and self.cold:
                cold = before.apply(self.cold)
                found = check_step(Transition(self.grid, cold, (last,), self.safety))
            self._tried[key] = found
        return self._tried[key]

    def _then(self, order: Order, pickup: Pickup) -> Order:
        """The order with a pickup added, or merged into the step whose opening it would undo."""
        longer = (*order, *pickup.changes)
        undone = {change.ref for change in order if not change.value} & set(pickup.tie)
        if not undone:
            return longer
        at = min(n for n, change in enumerate(order) if change.ref in undone)
        kept = [change for change in (*order[at:], *pickup.changes) if change.ref not in undone]
        cuts = [change for change in kept if not change.value]
        merged = (*order[:at], *cuts, *(change for change in kept if change.value))
        closings = (n for n in range(at, len(merged)) if merged[n].value)
        return (
            longer if any(self._violations(merged[:n], [merged[n]]) for n in closings) else merged
        )

    def _restored(self, order: Order) -> frozenset[Ref]:
        return frozenset(self.area.loads.keys() & self.grid.apply(order).topology.live.keys())

    def _rank(self, order: Order) -> tuple[Worth, int]:
        return self.area.worth(self._restored(order)), -len(order)


def _whole_or_one_cut(tie: Tie) -> list[Pickup]:
    return [tie.whole, *tie.with_one_cut()]


def _cold_start(grid: Snapshot, cold_load_factor: float) -> list[Change]:
    """The dead area as it comes back: its generation still off, and its load higher than it was."""
    changes = [
        Change.of(ref, "in_service", False)
        for ref in grid.network.bus_of
        if ref.element in GENERATION
        and not grid.is_live(ref)
        and ref not in grid.network.wiring.sources
        and (ref.element == "gen" or grid.value(ref, "scaling", 1))
    ]
    if cold_load_factor != 1:
        changes += [
            Change.of(ref, "scaling", grid.value(ref, "scaling", 1) * cold_load_factor)
            for ref in grid.unserved
            if ref.element == "load"
        ]
    return changes
