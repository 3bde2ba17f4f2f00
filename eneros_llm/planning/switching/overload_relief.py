"""Moves open points until a layout holds its limits, with the same load fed."""

import math
from collections.abc import Iterator

import numpy as np

from eneros_llm.planning.switching.best_first import best_first
from eneros_llm.planning.switching.evaluator import Evaluator
from eneros_llm.planning.switching.sections import ROOT, Layout, Sections

_PATIENCE = 4
"""How many layouts in a row may be tried further without the least strain falling."""
_OVERSHOOTS = 2


class Relief:
    """A best-first search on strain, the sum of the squares of all that is broken.

    Squares make it pay to pass part of an overload to a neighbour, who can pass it to a third.
    """

    def __init__(self, sections: Sections, evaluator: Evaluator) -> None:
        self._sections, self._evaluator = sections, evaluator
        grid = evaluator.grid
        places = (grid.nodes_of(ref) or [ref] for ref, _ in grid.network.limits.rows)
        self._section_of_row = np.array([sections.nearest_section(nodes[0]) for nodes in places])
        self._known: dict[Layout, tuple[float, list[int]]] = {}

    def strain(self, layout: Layout) -> float:
        """Scores a layout: 0 if it holds, and infinity with no solution or no budget left."""
        if layout not in self._known:
            if self._evaluator.is_spent:
                return math.inf
            excess, _ = self._evaluator.outcome(self._sections.changes(layout))
            strained = np.unique(self._section_of_row[excess > 0]).tolist()
            self._known[layout] = round(float(excess @ excess), 3), strained
        return self._known[layout][0]

    def relieve(self, layout: Layout) -> Layout | None:
        """Returns the first layout found that holds, preferring the fewest operations."""
        start = self._sections.start
        search = best_first(layout, self._neighbours, self.strain, lambda other: len(other ^ start))
        for found, stalled in search:
            if self.strain(found) == 0:
                return found
            if stalled > _PATIENCE or self._evaluator.is_spent:
                break
        return None

    def _neighbours(self, layout: Layout) -> Iterator[Layout]:
        """Walks each open point into the strained feeders, for as long as that helps."""
        sections, feeds = self._sections, self._sections.feeds(layout)

        def head(section: int) -> int:
            return (sections.upstream(feeds, section) or [ROOT])[-1]

        strained = {head(section) for section in self._known[layout][1] if section in feeds}
        for walk in sections.exchange_paths(layout, feeds):
            if strained and ROOT not in strained and head(walk[0].moved) not in strained:
                continue
            least, overshoots = self.strain(layout), 0
            for exchange in walk:
                yield (other := exchange.of(layout))
                strain = self.strain(other)
                overshoots = overshoots + 1 if strain > least * 1.001 else 0
                least = min(least, strain)
                if strain == 0 or overshoots == _OVERSHOOTS or self._evaluator.is_spent:
                    break
