"""The second stage of restoration: makes room on a feeder by moving its load on to others."""

import heapq
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from eneros_llm.planning.restoration.pickups import DeadArea
from eneros_llm.planning.switching.evaluator import Evaluator, Order
from eneros_llm.planning.switching.overload_relief import Relief
from eneros_llm.planning.switching.radial_order import safe_order
from eneros_llm.planning.switching.sections import ROOT, Feeds, Layout, Sections

_ORDERS_TRIED = 8

Rank = tuple[tuple[float, ...], int]


class Transfers:
    """A search that feeds one more section at a time, and moves open points to keep limits."""

    def __init__(self, evaluator: Evaluator, area: DeadArea, transfer_cost: float) -> None:
        self._evaluator, self._cost, grid = evaluator, transfer_cost, evaluator.grid
        self._sections = sections = Sections(grid)
        self._healthy = sections.feeds(sections.start)
        usable = area.nodes | grid.topology.live.keys()
        self._barred = {section for node, section in sections.of.items() if node not in usable}
        self._worth: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(area.classes))
        for bus, worth in {**area.loads, **area.healthy}.items():
            self._worth[sections.of[bus]] += worth
        self._worth = dict(self._worth)
        self._dead = self._worth.keys() - self._healthy.keys()
        self._nothing = np.zeros(area.classes)
        self._relief = Relief(sections, evaluator)
        self._safe: dict[Layout, Rank] = {}

    def improve(self, order: Order) -> Order:
        """Returns a plan that ranks above `order`, or else `order`."""
        sections, evaluator = self._sections, self._evaluator
        given = self._tidy(sections.layout(evaluator.grid.apply(order)))
        to_beat, reserve = (self._rank(given)[0], -len(order)), evaluator.budget // 5
        evaluator.budget -= reserve
        if whole := self._relief.relieve(self._feed_all(given)):
            self._record_safe(whole)
        else:
            self._explore(given)
        evaluator.budget += reserve
        for layout in heapq.nlargest(_ORDERS_TRIED, self._safe, key=self._safe.__getitem__):
            for target in dict.fromkeys([self._simplify(layout), layout]):
                is_better = self._rank(target) > to_beat
                if is_better and (found := safe_order(sections, target, evaluator)):
                    return found
        return order

    def _explore(self, layout: Layout) -> None:
        """Grows the plan as far as it goes, then tries whether giving up a section gains more."""
        best, tried = self._grow(layout, set()), set()
        while not self._evaluator.is_spent:
            ends = ((end, less) for end, less in self._drop_options(best) if end not in tried)
            if not (shedding := next(ends, None)):
                return
            tried.add(shedding[0])
            if less := self._relief.relieve(shedding[1]):
                other = self._grow(self._grow(less, {shedding[0]}), set())
                if self._rank(other)[0] > self._rank(best)[0]:
                    best, tried = other, set()

    def _grow(self, layout: Layout, withheld: set[int]) -> Layout:
        failed: set[tuple[int, int]] = set()
        while not self._evaluator.is_spent:
            self._record_safe(layout)
            options = {way: more for way, more in self._pickups(layout) if way[0] not in withheld}
            if fitting := next((m for m in options.values() if not self._relief.strain(m)), None):
                layout = fitting
                continue
            for way in sorted(
                options.keys() - failed, key=lambda w: self._relief.strain(options[w])
            ):
                if relieved := self._relief.relieve(options[way]):
                    layout = self._tidy(relieved)
                    break
                failed.add(way)
            else:
                break
        self._record_safe(layout)
        return layout

    def _feed_all(self, layout: Layout) -> Layout:
        """Feeds all the load that can be reached, with few operations, whatever the limits."""
        while options := [more for _, more in self._pickups(layout)]:
            layout = min(options, key=lambda more: len(more ^ self._sections.start))
        return layout

    def _pickups(self, layout: Layout) -> list[tuple[tuple[int, int], Layout]]:
        """Lists ((section, gap), layout) for each way to feed one more section, best first."""
        sections, feeds, found = self._sections, self._sections.feeds(layout), []
        for first in sorted(layout):
            a, b, _ = sections.gaps[first]
            if (a in feeds) == (b in feeds):
                continue
            ways, seen = [({b if a in feeds else a: first})], set(feeds)
            for way in ways:
                end, gap = next(reversed(way.items()))
                if end in seen or end in self._barred or not sections.can_close(gap):
                    continue
                seen.add(end)
                if end in self._dead:
                    around = {g for section in way for g, _ in sections.at(section)}
                    found.append(((end, first), self._tidy((layout | around) - set(way.values()))))
                else:
                    ways += [way | {far: onward} for onward, far in sections.at(end)]
        return sorted(found, key=lambda option: (-self._worth[option[0][0]]).tolist())

    def _drop_options(self, layout: Layout) -> Iterator[tuple[int, Layout]]:
        """Yields the layout less each restored section that feeds no other, the least first."""
        feeds = self._sections.feeds(layout)
        loaded = sorted(self._worth.keys() & feeds.keys())
        feeding = {s for end in loaded for s in self._sections.upstream(feeds, end)[1:]}
        ends = [end for end in loaded if end in self._dead and end not in feeding]
        for end in sorted(ends, key=lambda end: self._worth[end].tolist()):
            yield end, self._tidy(layout | {feeds[end]})

    def _simplify(self, layout: Layout) -> Layout:
        """Feeds the same load by fewer operations, or with fewer customers interrupted."""
        sections = self._sections
        while not self._evaluator.is_spent:
            rank, start = self._rank(layout), sections.start
            simpler = {
                self._tidy(exchange.of(layout))
                for walk in sections.exchange_paths(layout, sections.feeds(layout))
                for exchange in walk
                if exchange.tie not in start or exchange.cut in start
            }
            ranked = sorted(((self._rank(s), sorted(s), s) for s in simpler), reverse=True)
            better = (other for its_rank, _, other in ranked if its_rank > rank)
            if not (found := next((s for s in better if not self._relief.strain(s)), None)):
                break
            layout = found
        return layout

    def _tidy(self, layout: Layout) -> Layout:
        """Returns the layout with the gaps between dead sections as they started."""
        gaps, feeds = self._sections.gaps, self._sections.feeds(layout)
        moved = layout ^ self._sections.start
        return layout ^ {n for n in moved if gaps[n].a not in feeds and gaps[n].b not in feeds}

    def _record_safe(self, layout: Layout) -> None:
        if layout not in self._safe:
            self._safe[layout] = self._rank(layout)

    def _rank(self, layout: Layout) -> Rank:
        sections = self._sections
        restored = self._total(self._dead & sections.feeds(layout).keys())
        undisturbed: Feeds = sections.feeds(layout | sections.start, ROOT)
        interrupted = self._total((self._healthy.keys() - undisturbed.keys()) & self._worth.keys())
        worth = np.round(restored - self._cost * interrupted, 9)
        return tuple(worth.tolist()), -len(sections.changes(layout))

    def _total(self, sections: set[int]) -> np.ndarray:
        return sum((self._worth[section] for section in sorted(sections)), self._nothing)
