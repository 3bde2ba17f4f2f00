"""What never changes in a grid's picture: each element's name and place."""

import math
import threading
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from eneros_llm.diagram.routing import Routing, length, point_along
from eneros_llm.domain import Ref, Value
from eneros_llm.grid import Network
from eneros_llm.grid.tables.columns import SWITCHED

Point = tuple[float, float]

_LONGEST_NAME = 120
_SWITCH_DISTANCE = 0.28


class Drawn(Value):
    id: Ref
    name: str
    at: Point
    """y runs up. A typical branch is 1 long."""


class DrawnBus(Drawn):
    vn_kv: float
    bar: Point | None
    """The far end, if it is drawn as a bar."""
    room: float
    """The length of its shortest branch, which tells at what zoom its symbols fit."""


class DrawnBranch(Drawn):
    """A line, a transformer or a coupler between buses. `at` is its middle."""

    buses: tuple[Ref, ...]
    legs: tuple[tuple[Point, ...], ...]
    """From each bus to the middle."""
    angle: float
    room: float


class DrawnSwitch(Drawn):
    kind: str
    """breaker, load_break or disconnector."""
    bus: Ref
    on: Ref
    angle: float
    room: float


class DrawnUnit(Drawn):
    """An element at a bus. Its symbol is set off from `at` in the direction of `angle`."""

    bus: Ref
    angle: float
    room: float
    is_infeed: bool


class Drawing(Value):
    from_coordinates: bool
    buses: tuple[DrawnBus, ...]
    branches: tuple[DrawnBranch, ...]
    switches: tuple[DrawnSwitch, ...]
    units: tuple[DrawnUnit, ...]


_drawings: WeakKeyDictionary[Network, Drawing] = WeakKeyDictionary()
_locks: "WeakKeyDictionary[Network, threading.Lock]" = WeakKeyDictionary()


def drawing_of(network: Network) -> Drawing:
    """The grid's drawing. It takes seconds on a large grid, so it is made only once."""
    with _locks.setdefault(network, threading.Lock()):
        if network not in _drawings:
            _drawings[network] = _DrawingBuilder(network).drawing()
    return _drawings[network]


class _DrawingBuilder:
    def __init__(self, network: Network) -> None:
        self._network, self._routing = network, Routing(network)
        self._taken: dict[Ref, list[float]] = defaultdict(list)
        self._room: dict[Ref, float] = defaultdict(lambda: 2.0)
        for ref, legs in self._routing.legs.items():
            for bus, leg in zip(self._routing.ends[ref], legs, strict=True):
                self._taken[bus].append(float(np.angle(leg[1] - self._routing.at[bus])))
                self._room[bus] = min(self._room[bus], round(2 * length(leg), 4) or 2.0)
        for bus in self._routing.bars:
            self._taken[bus].append(-math.pi / 2)

    def drawing(self) -> Drawing:
        return Drawing(
            from_coordinates=self._routing.is_from_file,
            buses=self._buses(),
            branches=self._branches(),
            switches=self._switches(),
            units=self._units(),
        )

    def _common_fields(self, ref: Ref, at: complex) -> dict[str, Any]:
        name = self._network.cell(ref, "name")
        text = "" if name is None else str(name)[:_LONGEST_NAME]
        return {"id": ref, "name": text.encode(errors="replace").decode(), "at": _point(at)}

    def _buses(self) -> Iterator[DrawnBus]:
        for ref, at in self._routing.at.items():
            bar = self._routing.bars.get(ref)
            yield DrawnBus(
                **self._common_fields(ref, at),
                vn_kv=self._network.cell(ref, "vn_kv"),
                bar=None if bar is None else _point(bar),
                room=self._room[ref],
            )

    def _branches(self) -> Iterator[DrawnBranch]:
        for ref, buses in self._routing.ends.items():
            legs = self._routing.legs[ref]
            yield DrawnBranch(
                **self._common_fields(ref, legs[0][-1]),
                buses=buses,
                legs=[list(map(_point, leg)) for leg in legs],
                angle=_angle(legs[1][-2] - legs[0][-2]),
                room=round(sum(map(length, legs)), 4),
            )

    def _switches(self) -> Iterator[DrawnSwitch]:
        routing, in_series = self._routing, defaultdict(list)
        table = self._network.filed.switch[["bus", "element", "et"]]
        for index, bus, element, kind in table.itertuples():
            ref = Ref("switch", index)
            on = ref if kind == "b" else Ref(SWITCHED[kind], int(element))
            in_series[on, Ref("bus", int(bus))].append(ref)
        for (on, bus), switches in in_series.items():
            leg = routing.legs[on][routing.ends[on].index(bus)]
            gap = min(_SWITCH_DISTANCE, length(leg) / (len(switches) + 1))
            gap = length(leg) if on.element == "switch" else gap
            for number, ref in enumerate(switches, 1):
                at, direction, _ = point_along(leg, number * gap)
                yield DrawnSwitch(
                    **self._common_fields(ref, at),
                    kind=self._network.wiring.kinds[ref],
                    bus=bus,
                    on=on,
                    angle=_angle(direction),
                    room=round(gap, 4),
                )

    def _units(self) -> Iterator[DrawnUnit]:
        sources = set(self._network.wiring.sources)
        for ref, bus in sorted(self._network.bus_of.items(), key=lambda each: _rank(each[0])):
            self._taken[bus].append(angle := _widest_gap(self._taken[bus]))
            yield DrawnUnit(
                **self._common_fields(ref, self._routing.at[bus]),
                bus=bus,
                angle=round(angle, 3),
                room=self._room[bus],
                is_infeed=ref in sources,
            )


def _rank(unit: Ref) -> int:
    """The order in which the units at a bus choose their directions."""
    return {"ext_grid": 0, "gen": 1}.get(unit.element, 2)


def _widest_gap(taken: list[float]) -> float:
    """The middle of the widest gap between the angles. Of equal gaps, the lowest wins."""
    if not (angles := sorted(angle % math.tau for angle in taken)):
        return -math.pi / 2
    gaps = pairwise([*angles, angles[0] + math.tau])
    return sum(max(gaps, key=lambda g: (round(g[1] - g[0], 3), -math.sin(sum(g) / 2)))) / 2


def _angle(direction: complex) -> float:
    return round(float(np.angle(direction)), 3)


def _point(point: complex) -> Point:
    return round(point.real, 4), round(point.imag, 4)
