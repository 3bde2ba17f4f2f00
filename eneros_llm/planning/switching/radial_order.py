"""Finds an order of switching that reaches a layout through safe states only."""

from collections.abc import Iterator

from eneros_llm.domain import Ref
from eneros_llm.grid import Snapshot
from eneros_llm.planning.switching.evaluator import Evaluator, Order
from eneros_llm.planning.switching.sections import Layout, Sections

_MAX_DETOURS = 60


def safe_order(sections: Sections, target: Layout, evaluator: Evaluator) -> Order | None:
    """Orders the switching to `target`: dead load first, then one whole transfer at a time."""
    seen: set[Layout] = set()
    most = len(target ^ sections.start) + _MAX_DETOURS

    def extend(layout: Layout, order: Order) -> Order | None:
        if layout == target:
            return order
        for gaps in _next_moves(sections, layout, target):
            following = layout.symmetric_difference(gaps)
            changes = [change for gap in gaps for change in sections.operations(gap)]
            if following in seen or len(seen) > most or evaluator.violations(order, changes):
                continue
            seen.add(following)
            if (whole := extend(following, (*order, *changes))) is not None:
                return whole
        return None

    return extend(sections.start, ())


def interrupted_by(grid: Snapshot, order: Order) -> dict[Ref, float]:
    """Finds the consumers that have supply, and lose it for a while on the way, in MW."""
    off: dict[Ref, float] = {}
    state = grid
    for change in order:
        was_live, state = state.is_live(change.ref), state.apply([change])
        if was_live and not change.value:
            off |= {ref: mw for ref, mw in state.unserved.items() if ref not in grid.unserved}
    return dict(sorted(off.items()))


def _next_moves(sections: Sections, layout: Layout, target: Layout) -> Iterator[list[int]]:
    """Yields runs of gaps to operate, each of which keeps everyone fed who has supply."""
    cuts, ties, feeds = target - layout, layout - target, sections.feeds(layout)
    for tie in sorted(ties):
        a, b, _ = sections.gaps[tie]
        if (a in feeds) != (b in feeds):
            taken = sections.feeds(layout | cuts, b if a in feeds else a)
            edge = {gap for section in taken for gap, _ in sections.at(section)}
            yield [*sorted(edge & cuts), tie]
    for walk in sections.exchange_paths(layout, feeds):
        yield from ([cut, tie] for cut, tie, _ in walk if cut in cuts and tie in ties)
    # Two feeders that swap load may have room only once both have let go of theirs.
    yield [*sorted(cuts), *(gap for gap in sections.feeds(target).values() if gap in ties)]
