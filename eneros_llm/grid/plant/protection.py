"""What trips for a fault, and what the indicators show of it."""

from eneros_llm.domain import Passage, Ref, Scenario
from eneros_llm.grid.topology import Topology
from eneros_llm.grid.wiring import Link, way_back


def protect(
    topology: Topology, fault: Ref, jammed: frozenset[Ref]
) -> tuple[tuple[Ref, ...], list[Passage]]:
    """The nearest working breakers that feed a fault, and the current's way from each to it."""
    wiring = topology.wiring

    def holds(link: Link) -> bool:
        trips = link.device and wiring.kinds[link.device] == "breaker" and link.device not in jammed
        return topology.is_closed(link) and not trips

    area = wiring.spread([fault], lambda link, _: holds(link))
    fed = wiring.spread(wiring.sources, lambda k, far: topology.is_closed(k) and far not in area)
    breakers, passages = [], []
    for inside, link in wiring.boundary(area):
        if link.device and topology.is_closed(link) and link.other(inside) in fed:
            breakers.append(link.device)
            passages += [
                Passage(device=on_way.device, source=node, target=on_way.other(node))
                for node, on_way in [(link.other(inside), link), *way_back(area, inside)]
                if on_way.device
            ]
    return tuple(dict.fromkeys(breakers)), list(dict.fromkeys(passages))


def as_reported(
    passages: list[Passage],
    breakers: tuple[Ref, ...],
    scenario: Scenario,
    before: Topology,
    after: Topology,
) -> tuple[Passage, ...]:
    """The flags that reach the control room. A breaker that trips is its own witness."""
    unreported = {*scenario.missing_indicators, *scenario.wrong_indicators} - set(breakers)
    spurious = set(scenario.wrong_indicators) - {passage.device for passage in passages}
    return (
        *(passage for passage in passages if passage.device not in unreported),
        *(
            Passage(device=link.device, source=link.other(node), target=node)
            for node, link in before.live.items()
            if link and link.device and link.device in spurious and node not in after.live
        ),
    )
