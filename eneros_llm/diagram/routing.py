"""Where each bus stands and which way each branch runs, in units of a typical branch's length."""

from collections import defaultdict
from itertools import pairwise

import numpy as np

from eneros_llm.diagram.feeders import feeder_layout, is_radial
from eneros_llm.diagram.geodata import geography, read_points
from eneros_llm.diagram.stress import Edges, Points, stress_layout
from eneros_llm.domain import Ref
from eneros_llm.grid import Network
from eneros_llm.grid.tables.columns import TERMINALS

_BRANCHES = {**TERMINALS, "dcline": ("from_bus", "to_bus")}
_ARC = np.linspace(0, 1, 13)
_BOW, _DEEPEST_BOW = 0.16, 0.9


class Routing:
    def __init__(self, network: Network) -> None:
        self._network, net = network, network.filed
        self.ends: dict[Ref, list[Ref]] = {
            Ref(table, index): [Ref("bus", int(bus)) for bus in buses]
            for table, columns in _BRANCHES.items()
            for index, *buses in net[table][list(columns)].itertuples()
        }
        for index, *buses in net.switch[net.switch.et == "b"][["bus", "element"]].itertuples():
            self.ends[Ref("switch", index)] = [Ref("bus", int(bus)) for bus in buses]
        self.bars: dict[Ref, complex] = {}
        """Where a bus is drawn as a bar, its far end."""
        self._feeds: dict[Ref, Ref] = {}
        count, edges = len(net.bus), self._edges(list(self.ends))
        self._geography = geography(net.bus.get("geo", [None] * count), edges)
        self.is_from_file = self._geography is not None
        points = self._geography.points if self._geography else self._auto_layout(count, edges)
        lengths = np.abs(points[edges[:, 0]] - points[edges[:, 1]])
        self._origin = points.mean()
        self._unit = float(np.median(lengths)) if len(lengths) else np.abs(points).max() or 1
        self.at = dict(zip(network.bus_row, self._scaled(points).tolist(), strict=True))
        self.legs = self._legs()
        """For each branch, a way from each of its buses to its middle."""

    def _edges(self, branches: list[Ref]) -> Edges:
        row = self._network.bus_row
        pairs = [
            (row[a], row[b]) for ref in branches for a, b in pairwise(self.ends[ref]) if a != b
        ]
        return np.array(pairs, np.intp).reshape(-1, 2)

    def _is_closed(self, branch: Ref) -> bool:
        network = self._network
        if branch.element == "switch":
            return branch not in network.normal.open
        links = network.wiring.at(branch)
        return network.cell(branch, "in_service") and all(map(network.normal.is_closed, links))

    def _auto_layout(self, count: int, edges: Edges) -> Points:
        network, closed = self._network, self._edges(list(filter(self._is_closed, self.ends)))
        if not is_radial(count, closed):
            return stress_layout(count, edges)
        sources = [network.bus_row[network.bus_of[source]] for source in network.wiring.sources]
        points, parents = feeder_layout(count, closed, sources)
        buses = list(network.bus_row)
        self._feeds = {buses[n]: buses[parent] for n, parent in enumerate(parents) if parent >= 0}
        return points

    def _scaled(self, points: Points) -> Points:
        scaled: Points = (points - self._origin) / self._unit
        return scaled

    def _legs(self) -> dict[Ref, list[Points]]:
        legs, between = {}, defaultdict(list)
        for ref, buses in self.ends.items():
            if len(buses) > 2:
                spots = np.array([self.at[bus] for bus in buses])
                star = spots.mean() + 0.3j * (not self.is_from_file)
                legs[ref] = [np.array([spot, star]) for spot in spots]
            else:
                between[min(buses), max(buses)].append(ref)
        for (a, b), branches in between.items():
            start, end, bows = *self._span(a, b), self._bows(a, b, len(branches))
            taken: list[Points] = []
            for ref, bow in zip(branches, bows, strict=True):
                way = self._filed_route(ref, start, end)
                if way is None or any(np.array_equal(way, other) for other in taken):
                    way = _arc(start, end, bow)
                taken.append(way)
                legs[ref] = _halves(way if self.ends[ref][0] == a else way[::-1])
        return legs

    def _span(self, a: Ref, b: Ref) -> tuple[complex, complex]:
        """Returns a branch's ends. In a single-line diagram, a lateral leaves its bus's bar."""
        spots = {a: self.at[a], b: self.at[b]}
        for parent, child in ((a, b), (b, a)):
            if self._feeds.get(child) == parent and spots[child].imag != spots[parent].imag:
                spots[parent] = corner = complex(spots[parent].real, spots[child].imag)
                self.bars[parent] = min(self.bars.get(parent, corner), corner, key=np.imag)
        return spots[a], spots[b]

    def _bows(self, a: Ref, b: Ref, count: int) -> list[float]:
        """Returns how far each branch curves, to clear parallel ones and the buses in its way."""
        if self._feeds and a != self._feeds.get(b) and b != self._feeds.get(a):
            return [1 + number / 2 for number in range(count)]
        return [(2 * number + 1 - count) / max(count / 3, 1) for number in range(count)]

    def _filed_route(self, ref: Ref, start: complex, end: complex) -> Points | None:
        """The line's own route in the file, if it has bends and runs between its buses."""
        if not self._geography or ref.element != "line":
            return None
        way = self._scaled(read_points(self._network.cell(ref, "geo"), self._geography.stretch))
        if len(way) < 3:
            return None
        way = min(way, way[::-1], key=lambda w: abs(w[0] - start) + abs(w[-1] - end))
        if abs(way[0] - start) + abs(way[-1] - end) > max(abs(end - start), 1):
            return None
        return np.array([start, *way[1:-1], end])


def point_along(way: Points, distance: float) -> tuple[complex, complex, int]:
    """The point that far along a way, the direction there, and how many corners lie before it."""
    steps = np.diff(way)
    reach = np.abs(steps).cumsum()
    leg = min(int(np.searchsorted(reach, distance, "right")), len(steps) - 1)
    direction = steps[leg] / (abs(steps[leg]) or 1)
    return way[leg + 1] - (reach[leg] - distance) * direction, direction, leg + 1


def length(way: Points) -> float:
    return float(np.abs(np.diff(way)).sum())


def _halves(way: Points) -> list[Points]:
    middle, _, corners = point_along(way, length(way) / 2)
    return [np.array([*way[:corners], middle]), np.array([*way[: corners - 1 : -1], middle])]


def _arc(start: complex, end: complex, bow: float) -> Points:
    if not (bow and (span := end - start)):
        return np.array([start, end])
    depth = bow * min(_BOW, _DEEPEST_BOW / abs(span))
    arc: Points = start + span * (_ARC + 4j * depth * _ARC * (1 - _ARC))
    return arc
