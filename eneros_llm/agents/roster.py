"""Where the supervised agents stand, and what each answers for."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from eneros_llm.domain import Proposer, Ref
from eneros_llm.grid import Link, Network, Snapshot

Names = dict[str, None]


class Roster:
    """The supervised agents by position and by jurisdiction."""

    def __init__(self, network: Network) -> None:
        self._network, self._lock = network, threading.Lock()
        self._standing: dict[Ref, Names] = defaultdict(dict)
        self._answering: dict[Ref | None, Names] = defaultdict(dict)
        """The agents by element. Under None are those with authority over the whole grid."""
        self._reach: dict[str, float] = {}
        self._asking: dict[str, str | None] = {}
        """Whom each LLM agent waits for. None is all who take its request."""

    def __len__(self) -> int:
        return len(self._reach)

    def __contains__(self, name: str) -> bool:
        return name in self._reach

    def add(self, agent: Proposer) -> None:
        with self._lock:
            self._reach[agent.name] = len(self._duties(agent))
            for names in self._index_entries(agent):
                names[agent.name] = None

    def remove(self, agent: Proposer) -> None:
        with self._lock:
            del self._reach[agent.name]
            for names in self._index_entries(agent):
                names.pop(agent.name, None)

    def responsible_for(self, element: Ref) -> list[str]:
        with self._lock:
            if not (names := self._answering.get(element)):
                return sorted(self._answering.get(None, ()))
            return sorted(names, key=lambda name: (self._reach[name], name))

    @contextmanager
    def asking(self, name: str, whom: str | None) -> Iterator[str | None]:
        """Notes that an agent waits for another. It gives any that would wait for it in turn."""
        with self._lock:
            asked = [*self._asking] if whom is None else [whom]
            blocked = next((each for each in asked if self._waits_for(each, name)), None)
            self._asking[name] = whom
        try:
            yield blocked
        finally:
            with self._lock:
                self._asking.pop(name, None)

    def _waits_for(self, agent: str, other: str) -> bool:
        for _ in self._asking:
            if agent not in self._asking:
                break
            if (awaited := self._asking[agent]) is None or awaited == other:
                return True
            agent = awaited
        return False

    def neighbours(self, agent: Proposer, grid: Snapshot, across_ties: bool) -> list[str]:
        """Returns the agents met on a walk outwards from the agent, which stops at each of them."""
        assert agent.position
        wiring, topology = grid.network.wiring, grid.topology
        with self._lock:
            starts = grid.nodes_of(agent.position)

            def leads_on(node: Ref) -> bool:
                return node in starts or not self._standing.get(node, {}).keys() - {agent.name}

            def passable(link: Link, far: Ref) -> bool:
                return topology.is_closed(link) and leads_on(link.other(far))

            reached = wiring.spread(starts, passable)
            if across_ties:
                ties = [(n, k) for n, k in wiring.boundary(reached) if leads_on(n)]
                # A branch that is its own breaker is open at both ends, and is crossed whole.
                beyond = [end for _, k in ties for end in _ends(grid, k) if end not in reached]
                reached |= wiring.spread(beyond, passable)
            found = {name for node in reached for name in self._standing.get(node, ())}
        return sorted(found - {agent.name})

    def _index_entries(self, agent: Proposer) -> list[Names]:
        nodes = self._network.nodes_of(agent.position) if agent.position else []
        duties = (self._answering[duty] for duty in self._duties(agent))
        return [*(self._standing[node] for node in nodes), *duties]

    def _duties(self, agent: Proposer) -> frozenset[Ref | None]:
        if agent.jurisdiction is not None:
            return self._network.areas.covered(agent.jurisdiction)
        return frozenset([None] * (agent.authority != "observer"))


def _ends(grid: Snapshot, link: Link) -> list[Ref]:
    links = grid.network.wiring.through(link.device) if link.device else []
    return [end for each in links for end in (each.a, each.b)]
