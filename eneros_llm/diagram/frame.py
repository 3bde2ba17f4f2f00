"""What changes in a grid's picture: readings, and the states that are not normal."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Literal
from weakref import WeakKeyDictionary

from eneros_llm.domain import (
    Bilingual,
    Earth,
    Margins,
    Ref,
    Sentence,
    SuspectReading,
    Tag,
    Violation,
)
from eneros_llm.grid import Snapshot
from eneros_llm.grid.tables.columns import ELEMENTS
from eneros_llm.site.timeline import GridView

State = Literal[
    "fault",
    "faulted",
    "dead",
    "off",
    "open",
    "tripped",
    "stuck",
    "tagged",
    "earthed",
    "off_normal",
    "overloaded",
    "near_limit",
    "high",
    "low",
    "beyond_limit",
    "parallel",
    "suspect",
]
"""`fault` is where a simulated fault is, and `faulted` the zone that the indicators point to."""

NEAR_LIMIT = 0.9


class Frame(Bilingual):
    revision: int
    time: datetime | None
    """The plant's time, under replay."""
    failure: Sentence | None
    """Why there are no readings, if the power flow has no solution."""
    margins: Margins
    vm_pu: dict[Ref, float]
    loading_percent: dict[Ref, float]
    """Of what is live and rated."""
    states: dict[Ref, list[State]]
    unserved: list[Ref]
    """The consumers that are cut off or shed, the largest first."""
    violations: tuple[Violation, ...]
    tags: tuple[Tag, ...]
    earths: tuple[Earth, ...]
    suspect: tuple[SuspectReading, ...]
    contradicted: tuple[Ref, ...]
    """The switching devices whose state the meters contradict."""


_frames: WeakKeyDictionary[Snapshot, Frame] = WeakKeyDictionary()


def frame_of(view: GridView) -> Frame:
    """The frame of a view. It is kept, as every open console asks for it at the same time."""
    if view.grid not in _frames or _frames[view.grid].suspect != view.suspect:
        _frames[view.grid] = _build_frame(view)
    return _frames[view.grid]


def _build_frame(view: GridView) -> Frame:
    grid, limits = view.grid, view.grid.network.limits
    readings: dict[str, dict[Ref, float]] = defaultdict(dict)
    for (ref, column), value in zip(limits.rows, grid.flow.readings.tolist(), strict=True):
        if math.isfinite(value) and ref not in limits.unrated:
            readings[column][ref] = round(value, 4 if column == "vm_pu" else 1)
    violations = grid.violations
    states: dict[Ref, list[State]] = defaultdict(list)
    for state, elements in (*_switch_states(view), *_limit_states(grid, violations, readings)):
        for ref in sorted(set(elements)):
            states[ref].append(state)
    return Frame(
        revision=grid.revision,
        time=grid.status.time,
        failure=grid.flow.failure,
        margins=grid.margins,
        vm_pu=readings["vm_pu"],
        loading_percent=readings["loading_percent"],
        states=states,
        unserved=unserved_consumers(grid),
        violations=violations,
        tags=grid.status.tags,
        earths=grid.status.earths,
        suspect=view.suspect,
        contradicted=grid.status.contradicted,
    )


def unserved_consumers(grid: Snapshot) -> list[Ref]:
    """Lists the consumers that are cut off or shed, the largest first."""
    lacking = Counter(grid.unserved) + Counter(grid.shed)
    return [ref for ref, _ in lacking.most_common()]


def _switch_states(view: GridView) -> Iterator[tuple[State, Iterable[Ref]]]:
    grid, faults, suspect = view
    status, network, opened = grid.status, grid.network, grid.topology.open
    off = set(_out_of_service(grid))
    yield "fault", faults | status.lost_units
    yield "faulted", grid.faulted
    yield "dead", set(_dead_elements(grid)) - off
    yield "off", off
    yield "open", opened
    yield "tripped", (status.tripped & opened) | (status.tripped_units & off)
    yield "stuck", status.stuck
    yield "tagged", (tag.element for tag in status.tags)
    yield "earthed", (earth.element for earth in status.earths)
    yield "off_normal", opened ^ network.normal.open
    yield "parallel", grid.paralleled
    yield "suspect", (*(reading.element for reading in suspect), *status.contradicted)


def _out_of_service(grid: Snapshot) -> Iterator[Ref]:
    for name in ELEMENTS:
        if name != "switch" and len(grid.network.filed[name]):
            in_service = grid.table(name).in_service
            yield from (Ref(name, index) for index in in_service.index[~in_service.astype(bool)])


def _dead_elements(grid: Snapshot) -> Iterator[Ref]:
    net, live = grid.network.filed, grid.topology.live
    for name in ELEMENTS:
        for ref in (Ref(name, index) for index in net[name].index):
            if not any(node in live for node in grid.nodes_of(ref)):
                yield ref


def _limit_states(
    grid: Snapshot, violations: list[Violation], readings: dict[str, dict[Ref, float]]
) -> Iterator[tuple[State, Iterable[Ref]]]:
    broken: dict[State, set[Ref]] = defaultdict(set)
    for found in violations:
        broken[_violation_state(found)].add(Ref(str(found.element), found.index or 0))
    yield from broken.items()
    limits, loading = grid.network.limits, readings["loading_percent"]
    highest = {ref: limits.upper[limits.row_of[ref, "loading_percent"]] for ref in loading}
    near = {ref for ref, percent in loading.items() if percent >= NEAR_LIMIT * highest[ref]}
    yield "near_limit", near - broken["overloaded"]


def _violation_state(found: Violation) -> State:
    if found.rule == "voltage":
        return "high" if (found.value or 0) > (found.limit or 0) else "low"
    return "overloaded" if found.rule == "loading" else "beyond_limit"
