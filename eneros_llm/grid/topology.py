"""What follows from one set of open devices: live nodes, loops and feeders."""

from collections.abc import Iterable
from dataclasses import dataclass

import networkx as nx

from eneros_llm.domain import Ref
from eneros_llm.grid.lazy import lazy
from eneros_llm.grid.wiring import Link, Tree, Wiring


@dataclass(frozen=True)
class Feeder:
    """What hangs together beyond an infeed's substation. A radial feeder has one head."""

    heads: tuple[Ref, ...]
    nodes: frozenset[Ref]


@dataclass(frozen=True)
class Topology:
    wiring: Wiring
    open: frozenset[Ref]

    def is_closed(self, link: Link) -> bool:
        return link.device not in self.open

    def connected(self, nodes: Iterable[Ref]) -> Tree:
        return self.wiring.spread(nodes, lambda link, _: link.device not in self.open)

    @lazy
    def live(self) -> Tree:
        """Every energised node, with the link that feeds it."""
        return self.connected(self.wiring.sources)

    @lazy
    def live_links(self) -> list[Link]:
        return [k for k in self.wiring.links if k.a in self.live and k.device not in self.open]

    @property
    def loops(self) -> int:
        """Independent live loops. A path between two infeeds is one."""
        return len(self.live_links) - len(self.live) + len(self.wiring.sources)

    @lazy
    def looped(self) -> frozenset[Ref]:
        """The nodes that lie on a closed loop, live or dead."""
        first, *others = self.wiring.sources
        graph = nx.MultiGraph([(k.a, k.b) for k in self.wiring.links if self.is_closed(k)])
        graph.add_edges_from((first, other) for other in others)
        graph.remove_edges_from(list(nx.bridges(graph)))
        return frozenset(node for node, degree in graph.degree if degree)

    def is_radial(self, branch: Ref) -> bool:
        """Whether a branch is closed at every end and is the only way to what lies beyond it."""
        ends = self.wiring.at(branch)
        return bool(ends) and all(map(self.is_closed, ends)) and branch not in self.looped

    @lazy
    def feeders(self) -> list[Feeder]:
        stations = self.wiring.spread(
            self.wiring.sources, lambda link, far: self.is_closed(link) and far.element != "line"
        )
        heads = sorted({k.other(n) for n, k in self.wiring.boundary(stations) if self.is_closed(k)})
        feeders: list[Feeder] = []
        for head in heads:
            if not any(head in feeder.nodes for feeder in feeders):
                nodes = self.wiring.spread(
                    [head], lambda link, far: self.is_closed(link) and far not in stations
                )
                feeders.append(Feeder(tuple(h for h in heads if h in nodes), frozenset(nodes)))
        return feeders
