"""The elements that a jurisdiction covers. It is read on the file's own switch positions, so that
nobody gains authority by switching."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import cache

import pandas as pd

from eneros_llm.concurrency.lazy import lazy
from eneros_llm.domain import Area, InputError, Ref, suggest
from eneros_llm.grid.model.topology import Feeder, Topology


class Areas:
    """Finds the elements of a grid's zones, feeders and substations, and remembers them."""

    def __init__(
        self,
        normal: Topology,
        buses: pd.DataFrame,
        bus_of: dict[Ref, Ref],
        require: Callable[[Ref], None],
    ) -> None:
        self._normal, self._wiring, self._buses = normal, normal.wiring, buses
        self._bus_of, self._require = bus_of, require
        self.covered = cache(self._covered)
        """The elements in the areas. Raises an InputError for an area that the grid lacks."""

    def _covered(self, areas: tuple[Area, ...]) -> frozenset[Ref]:
        return frozenset(ref for area in areas for ref in self._elements_of(area))

    def _elements_of(self, area: Area) -> Iterable[Ref]:
        if area.kind == "zone":
            return self._around(self._zone(area.name))
        self._require(ref := Ref.parse(area.name))
        if area.kind == "feeder":
            return self._around(self._feeder(ref).nodes)
        if area.kind == "substation":
            return self._around(self._substation(ref))
        return self._around([ref]) if ref.element == "bus" else [ref]

    def _around(self, nodes: Collection[Ref]) -> set[Ref]:
        """Returns the nodes with their elements and devices. A tie thus belongs to both sides."""
        devices = {link.device for node in nodes for link in self._wiring.at(node) if link.device}
        return {*nodes, *devices, *(ref for node in nodes for ref in self._at_bus.get(node, ()))}

    def _feeder(self, ref: Ref) -> Feeder:
        if not (feeder := self._feeder_of.get(self._bus_of.get(ref, ref))):
            raise InputError(
                "{ref} is on no feeder. Name a line or a bus beyond the substation, such as one "
                "of the heads that query_topology lists.",
                ref=ref,
            )
        return feeder

    def _substation(self, ref: Ref) -> Collection[Ref]:
        if (start := self._bus_of.get(ref, ref)).element in ("line", "switch"):
            raise InputError(
                "Name a substation by one of its buses or transformers, not by {ref}.", ref=ref
            )
        return self._wiring.spread([start], lambda _, far: far.element not in ("line", "impedance"))

    def _zone(self, name: str) -> set[Ref]:
        if name not in self._zones:
            hint = suggest(name, self._zones)
            raise InputError("No bus has the zone {name!r:.60}. {hint}", name=name, hint=hint)
        buses = self._zones[name]
        branches = self._wiring.spread(buses, lambda _, far: far.element != "bus")
        # Of a branch to another zone, each has only the switches at its own end.
        inner = [n for n in branches if all(k.other(n) in branches for k in self._wiring.at(n))]
        return {*buses, *inner}

    @lazy
    def _at_bus(self) -> dict[Ref, list[Ref]]:
        found = defaultdict(list)
        for ref, bus in self._bus_of.items():
            found[bus].append(ref)
        return found

    @lazy
    def _feeder_of(self) -> dict[Ref, Feeder]:
        return {node: feeder for feeder in self._normal.feeders for node in feeder.nodes}

    @lazy
    def _zones(self) -> dict[str, list[Ref]]:
        found, buses = defaultdict(list), self._buses
        for index, zone in buses["zone"].dropna().items() if "zone" in buses else ():
            name = f"{zone:g}" if isinstance(zone, float) else str(zone).strip()
            found[name].append(Ref("bus", index))
        return found
