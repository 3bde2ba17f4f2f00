"""A frame as a still picture, in the console's strokes and symbols."""

import cmath
import json
import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from importlib.resources import files
from itertools import product
from typing import Any, NamedTuple
from unicodedata import east_asian_width

from eneros_llm.diagram.drawing import Drawing, Drawn, DrawnUnit, Point
from eneros_llm.diagram.frame import Frame
from eneros_llm.domain import Ref

LOOKS = json.loads(files(__package__).joinpath("looks.json").read_text("utf-8"))

_WIDTH, _HEIGHTS, _MARGIN = 560, (260, 520), 44
_LARGEST_UNIT_PX, _UNIT_OFFSET_PX, _MARK_OFFSET_PX = 110, 19, 13
_ROOM_FOR_SWITCH_PX, _ROOM_FOR_UNIT_PX = 9, 36
_MARK_PX, _LABEL_ROWS = 10, (-1, 1, 0, -2, 2, -3, 3, -4, 4)
_LABEL_PX = 14, 6.4
"""A label's height, and the width of a Latin character."""


class Symbol(NamedTuple):
    name: str
    x: float
    y: float
    colour: str = "live"
    degrees: float = 0


class Label(NamedTuple):
    x: float
    y: float
    text: str
    leader: str
    """The path from its element."""


class Still(NamedTuple):
    """A picture in pixels, which the report's template writes out."""

    width: int
    height: int
    lines: list[tuple[dict[str, Any], str]]
    """Each stroke, with the path that is drawn in it."""
    symbols: list[Symbol]
    labels: list[Label]


class Canvas:
    """One view of a drawing, which shows at least the elements in `focus`."""

    def __init__(self, drawing: Drawing, focus: Collection[Ref] = ()) -> None:
        self._drawing = drawing
        everything = (*drawing.buses, *drawing.branches, *drawing.switches, *drawing.units)
        self._elements: dict[Ref, Drawn] = {each.id: each for each in everything}
        shown = [self._elements[ref].at for ref in focus or self._elements if ref in self._elements]
        xs, ys = zip(*shown, strict=True)
        wide, high = max(xs) - min(xs) + 1e-9, max(ys) - min(ys) + 1e-9
        fits = (_WIDTH - 2 * _MARGIN) / wide, (_HEIGHTS[1] - 2 * _MARGIN) / high
        self._scale = min(*fits, _LARGEST_UNIT_PX)
        self._height = max(round(high * self._scale) + 2 * _MARGIN, _HEIGHTS[0])
        self._centre = (max(xs) + min(xs)) / 2, (max(ys) + min(ys)) / 2

    def still(self, frame: Frame, labels: Mapping[Ref, str]) -> Still:
        paths = defaultdict(list)
        for ref, way in self._polylines():
            if any(map(self._is_near, spots := [self._px(point) for point in way])):
                paths[_stroke(frame, ref)].append(_path(spots))
        for unit in filter(lambda unit: self._is_shown(unit, frame), self._drawing.units):
            paths[_stroke(frame, unit.id)].append(_path([self._px(unit.at), self._anchor(unit)]))
        strokes = reversed(LOOKS["strokes"].items())
        return Still(
            width=_WIDTH,
            height=self._height,
            lines=[(stroke, "".join(paths[name])) for name, stroke in strokes if paths[name]],
            symbols=[s for s in self._symbols(frame) if self._is_near(complex(s.x, s.y))],
            labels=list(self._labels(labels)),
        )

    def _polylines(self) -> Iterator[tuple[Ref, tuple[Point, ...]]]:
        yield from ((branch.id, leg) for branch in self._drawing.branches for leg in branch.legs)
        yield from ((bus.id, (bus.at, bus.bar)) for bus in self._drawing.buses if bus.bar)

    def _symbols(self, frame: Frame) -> Iterator[Symbol]:
        def symbol(name: str, element: Drawn, angle: float = 0) -> Symbol:
            colour = LOOKS["strokes"][_stroke(frame, element.id)]["colour"]
            return Symbol(name, *_xy(self._anchor(element)), colour, round(-math.degrees(angle)))

        for bus in self._drawing.buses:
            yield symbol("dead_bus" if "dead" in frame.states.get(bus.id, ()) else "bus", bus)
        for branch in self._drawing.branches:
            if branch.id.element in LOOKS["symbols"]:
                yield symbol(branch.id.element, branch, branch.angle)
        for switch in self._drawing.switches:
            if switch.room * self._scale >= _ROOM_FOR_SWITCH_PX:
                yield symbol(switch.kind, switch, switch.angle)
        for unit in filter(lambda unit: self._is_shown(unit, frame), self._drawing.units):
            kind = LOOKS["drawn_as"].get(unit.id.element, unit.id.element)
            kind = kind if kind in LOOKS["symbols"] else "other"
            yield symbol(kind, unit, unit.angle * (kind in ("load", "shunt")))
        beside: dict[Ref, int] = defaultdict(int)
        for state, mark in LOOKS["marks"].items():
            marked = (ref for ref, states in frame.states.items() if state in states)
            for ref in (ref for ref in marked if ref in self._elements):
                spot = self._anchor(self._elements[ref])
                if mark.get("beside"):
                    spot += _MARK_OFFSET_PX * (beside[ref] - 1j)
                    beside[ref] += 1
                yield Symbol(state, *_xy(spot))

    def _labels(self, labels: Mapping[Ref, str]) -> Iterator[Label]:
        """Puts each label in the nearest free place by its element, or else leaves it out."""
        spots = {ref: self._anchor(self._elements[ref]) for ref in labels}
        taken: list[tuple[complex, float]] = [(spot, _MARK_PX) for spot in spots.values()]
        for ref, text in labels.items():
            spot, half = spots[ref], _width(text) / 2
            for row, side in product(_LABEL_ROWS, (1, -1)):
                near_end = spot + side * (_MARK_PX + 6) + row * (_LABEL_PX[0] + 2) * 1j
                place = near_end + side * half
                is_free = all(
                    abs((place - other).real) > half + width
                    or abs((place - other).imag) >= _LABEL_PX[0]
                    for other, width in taken
                )
                if is_free and half < place.real < _WIDTH - half and 8 < place.imag < self._height:
                    taken.append((place, half))
                    leader = _path([spot + cmath.rect(7, cmath.phase(near_end - spot)), near_end])
                    yield Label(*_xy(place), text, leader)
                    break

    def _is_shown(self, unit: DrawnUnit, frame: Frame) -> bool:
        is_marked = LOOKS["marks"].keys() & frame.states.get(unit.id, ())
        return bool(unit.is_infeed or is_marked or unit.room * self._scale >= _ROOM_FOR_UNIT_PX)

    def _anchor(self, element: Drawn) -> complex:
        if isinstance(element, DrawnUnit):
            return self._px(element.at) + cmath.rect(_UNIT_OFFSET_PX, -element.angle)
        return self._px(element.at)

    def _px(self, point: Point) -> complex:
        offset = complex(point[0] - self._centre[0], self._centre[1] - point[1])
        return complex(_WIDTH, self._height) / 2 + offset * self._scale

    def _is_near(self, spot: complex) -> bool:
        return -_WIDTH < spot.real < 2 * _WIDTH and -self._height < spot.imag < 2 * self._height


def _stroke(frame: Frame, ref: Ref) -> str:
    return next((name for name in LOOKS["strokes"] if name in frame.states.get(ref, ())), "live")


def _width(text: str) -> float:
    return _LABEL_PX[1] * sum(2 if east_asian_width(each) == "W" else 1 for each in text)


def _xy(spot: complex) -> tuple[float, float]:
    return round(spot.real, 1), round(spot.imag, 1)


def _path(spots: list[complex]) -> str:
    return "M" + "L".join("{:g} {:g}".format(*_xy(spot)) for spot in spots)
