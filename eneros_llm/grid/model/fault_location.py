"""Finds a fault from breaker states and fault-passage indicators alone."""

from dataclasses import dataclass

from eneros_llm.domain import Ref, Trip
from eneros_llm.grid.model.power_flow import Values
from eneros_llm.grid.model.topology import Topology
from eneros_llm.grid.model.wiring import Wiring, path_to_root
from eneros_llm.i18n import Text


@dataclass(frozen=True)
class Location:
    """What the breakers and the indicators show of one fault."""

    trip: Trip
    nodes: frozenset[Ref]
    """Where the fault may be."""
    cut_off: frozenset[Ref]
    """All that the trip left dead."""
    doubts: tuple[str, ...]
    """Why `nodes` is more than one switchable zone."""


def locate(wiring: Wiring, trip: Trip, values: Values) -> Location:
    """Locates a fault in a section that fault current entered and did not leave."""
    before = Topology(wiring, frozenset(trip.open_before), values)
    after = Topology(wiring, before.open | set(trip.breakers), values)
    cut_off = frozenset(before.live.keys() - after.live.keys())
    unwatched = {None, *trip.silent} - after.open
    sections = {
        frozenset(wiring.spread([passage.target], lambda link, _: link.device in unwatched))
        for passage in trip.passages
    }
    sinks = [
        section
        for section in sections
        if not any(p.source in section and p.target not in section for p in trip.passages)
    ]
    nodes = set().union(*sinks) or set(cut_off)
    doubts = []
    if any(link.device in trip.silent and link.b in nodes for n in nodes for link in wiring.at(n)):
        doubts.append(Text("indicators are missing"))
    if len(sinks) != 1:
        # Some indicator is wrong, and it could be any one between the suspects.
        doubts.append(Text("indicators conflict"))
        tree = after.connected([min(nodes)])
        nodes |= {on_way for node in nodes & tree.keys() for on_way, _ in path_to_root(tree, node)}
    return Location(trip, wiring.zone(nodes), cut_off, tuple(doubts))
