"""Finds an order of a set of changes that the gate's rules pass."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

from eneros_llm.config import SafetySettings
from eneros_llm.domain import Change, Step, Violation
from eneros_llm.grid import Snapshot
from eneros_llm.rules import Walk, mends_collapse, raised_while_off

_SPARE_CHECKS = 60
"""How many steps may be judged, beyond one for each change."""


@dataclass
class Ordering:
    """The outcome of a search for an order."""

    walk: Walk | None = None
    objections: list[Violation] = field(default_factory=list)
    """What the rules had against the orders that were tried."""
    checks: int = 0
    is_exhaustive: bool = True
    """If there is no walk, whether every order was ruled out."""


def find_order(grid: Snapshot, safety: SafetySettings, changes: Sequence[Change]) -> Ordering:
    """Searches depth first, from the order as written."""
    found, dead_ends = Ordering(), set()

    def finish(walk: Walk, left: tuple[Change, ...], *, after_setpoints: bool) -> Walk | None:
        if not left:
            refused = walk.unsolved() or [*raised_while_off(grid, walk.end)]
            found.objections += refused
            return None if refused else walk
        if (left, after_setpoints) in dead_ends:
            return None
        for step in _next_steps(left, after_setpoints):
            if found.checks >= len(changes) + _SPARE_CHECKS:
                found.is_exhaustive = False
                return None
            found.checks += 1
            longer = replace(walk, moves=[*walk.moves], later=[*walk.later])
            if refused := longer.follow(step):
                found.objections += refused
                continue
            rest = tuple(change for change in left if change not in step)
            if whole := finish(longer, rest, after_setpoints=not step[0].is_switching):
                return whole
        dead_ends.add((left, after_setpoints))
        return None

    start = Walk(grid, safety, mends_collapse=mends_collapse(grid, changes))
    found.walk = finish(start, tuple(changes), after_setpoints=False)
    return found


def _next_steps(left: tuple[Change, ...], after_setpoints: bool) -> Iterator[Step]:
    """Yields each step that may come next. Setpoints are one step unless a switching parts them."""
    switchings: list[Step] = [(change,) for change in left if change.is_switching]
    setpoints = () if after_setpoints else tuple(c for c in left if not c.is_switching)
    together = [setpoints] if setpoints else []
    yield from (*switchings, *together) if left[0].is_switching else (*together, *switchings)
    for size in range(len(setpoints) - 1 if switchings else 0, 0, -1):
        yield from combinations(setpoints, size)
