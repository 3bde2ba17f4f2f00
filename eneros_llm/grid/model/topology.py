"""What follows from one set of open devices: sources, live nodes, loops and feeders."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from eneros_llm.concurrency.lazy import lazy
from eneros_llm.domain import Ref
from eneros_llm.grid.model.kernel.arrays import Flags
from eneros_llm.grid.model.link_graph import Forest, Link, Tree
from eneros_llm.grid.model.power_flow import Values
from eneros_llm.grid.model.wiring import Wiring, path_to_root


@dataclass(frozen=True)
class Feeder:
    """A connected part of the grid beyond an infeed's substation. A radial one has one head."""

    heads: tuple[Ref, ...]
    nodes: frozenset[Ref]


@dataclass(frozen=True)
class Topology:
    """The wiring with one set of devices open."""

    wiring: Wiring
    open: frozenset[Ref]
    values: Values = field(default_factory=dict, compare=False, repr=False)
    """The grid's changed cells. They count only in who takes over from a slack that is lost."""
    out: frozenset[Ref] = frozenset()
    """The buses and branches that a study has put out of service, and that are no devices."""

    @lazy
    def acting_slacks(self) -> tuple[Ref, ...]:
        """The generators that have taken over from a slack that is lost or cut off."""
        return self.wiring.takeover.slacks(self.open, self.values)

    @lazy
    def sources(self) -> list[Ref]:
        """The elements that feed the grid: the file's sources that are on, and acting slacks."""
        return [*(s for s in self.wiring.sources if s not in self.open), *self.acting_slacks]

    @lazy
    def roots(self) -> dict[Ref, Ref]:
        """The nodes that supply spreads from, each with its source. An acting slack is no node,
        so its bus is the root. A source that is switched out is live behind its breaker."""
        acting = {self.wiring.takeover.bus_of(gen): gen for gen in self.acting_slacks}
        return {source: source for source in self.wiring.sources} | acting

    def is_slack(self, unit: Ref) -> bool:
        """Whether a unit's output follows the rest of the grid whenever it runs."""
        return unit in self.wiring.sources or unit in self.acting_slacks

    def supply_path(self, node: Ref) -> list[Ref]:
        """The branches on the shortest way from a live node to a source, and then that source."""
        way = [node, *(link.other(near) for near, link in path_to_root(self.live, node))]
        branches = [each for each in way[1:-1] if each.element not in ("bus", "switch")]
        return [*branches, self.roots[way[-1]]]

    def is_closed(self, link: Link) -> bool:
        return link.device not in self.open and link.a not in self.out and link.b not in self.out

    def connected(self, nodes: Iterable[Ref]) -> Tree:
        return self.wiring.graph.search(nodes, self._closed).tree

    @lazy
    def _closed(self) -> Flags:
        return self.wiring.graph.closed(self.open, self.out)

    @lazy
    def _supply(self) -> Forest:
        return self.wiring.graph.search(self.roots, self._closed)

    @lazy
    def live(self) -> Tree:
        """Every energised node, with the link that feeds it."""
        return self._supply.tree

    @property
    def loops(self) -> int:
        """The number of independent live loops. A path between two infeeds is one."""
        return len(self._supply.chords)

    @lazy
    def live_looped(self) -> frozenset[Ref]:
        """The nodes that lie on a live loop."""
        return self._supply.looped()

    @lazy
    def looped(self) -> frozenset[Ref]:
        """The nodes that lie on a closed loop, live or dead."""
        graph = self.wiring.graph
        dead = (node for node in graph.one_of_each_island(self._closed) if node not in self.live)
        return self.live_looped | graph.search(dead, self._closed).looped()

    def is_radial(self, branch: Ref) -> bool:
        """Whether a branch is closed at every end and is the only way to what lies beyond it."""
        ends = self.wiring.at(branch)
        return bool(ends) and all(map(self.is_closed, ends)) and branch not in self.looped

    def loop_breakers(self, tie: Ref) -> list[Ref]:
        """The closed devices on the live loop that closing an open device would make.

        The nearest to it come first.
        """
        if tie not in self.open:
            return []
        loop = replace(self, open=self.open - {tie}).live_looped - self.live_looped
        around = self.wiring.spread(
            sorted(node for node in loop if any(k.device == tie for k in self.wiring.at(node))),
            lambda link, far: far in loop and self.is_closed(link),
        )
        links = (link for node in around for link in self.wiring.at(node))
        on_it = (link.device for link in links if link.a in loop and link.b in loop)
        return [device for device in dict.fromkeys(on_it) if device and device not in self.open]

    @lazy
    def feeders(self) -> list[Feeder]:
        stations = self.wiring.spread(
            self.roots, lambda link, far: self.is_closed(link) and far.element != "line"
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
