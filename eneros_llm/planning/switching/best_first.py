"""The best-first search over layouts that overload relief and reconfiguration share."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from eneros_llm.planning.switching.sections import Layout


def best_first(
    start: Layout,
    neighbours: Callable[[Layout], Iterable[Layout]],
    score: Callable[[Layout], Any],
    tie_break: Callable[[Layout], int] = lambda _: 0,
) -> Iterator[tuple[Layout, int]]:
    """Yields the unexplored layout with the lowest score, and explores it when resumed.

    With each comes the number of layouts in a row that have not lowered the least score.
    """
    least, stalled = score(start), 0
    heap, seen = [(least, 0, 0, start)], {start}
    while heap:
        found, _, _, layout = heapq.heappop(heap)
        least, stalled = (found, 0) if found < least else (least, stalled + 1)
        yield layout, stalled
        for other in neighbours(layout):
            if other not in seen:
                seen.add(other)
                heapq.heappush(heap, (score(other), tie_break(other), len(seen), other))
