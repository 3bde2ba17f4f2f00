"""Tools that tell of single elements."""

import math
from collections.abc import Callable, Iterator
from typing import Annotated

from pydantic import BeforeValidator, Field

from eneros_llm.domain import Ref, Value
from eneros_llm.grid import Snapshot, path_to_root, scaling_of
from eneros_llm.i18n import Text, joined, listed, term
from eneros_llm.language.vocabulary import KIND_WORDS
from eneros_llm.tools import ToolContext, tool
from eneros_llm.tools.reports import Report, format_power, listed_or_none, listed_with_and

ElementIds = Annotated[
    list[Ref],
    BeforeValidator(lambda given: given.split(",") if isinstance(given, str) else given),
    Field(min_length=1, max_length=20, description='Ids, such as ["line:12"]'),
]


_FORMATS: dict[str, Callable[[float], str]] = {
    "vm_pu": lambda x: term("reading", "voltage {x:.4f} pu", x=x),
    "vm_kv": lambda x: f"{x:.2f} kV",
    "va_degree": lambda x: term("reading", "angle {x:.2f}°", x=x),
    "loading_percent": lambda x: term("reading", "loading {x:.1f} %", x=x),
    "p_mw": lambda x: term("reading", "{x:.3f} MW", x=x),
    "q_mvar": lambda x: term("reading", "{x:.3f} Mvar", x=x),
    "i_ka": lambda x: term("reading", "current {x:.4f} kA", x=x),
    "pl_mw": lambda x: term("reading", "losses {x:.4f} MW", x=x),
    "load_mw": lambda x: term("reading", "load {x:.3f} MW", x=x),
    "tap_pos": lambda x: term("reading", "tap {x:g}", x=x),
    "step": lambda x: term("reading", "step {x:g}", x=x),
    "soc_percent": lambda x: term("reading", "charge {x:.0f} %", x=x),
    "max_p_mw": lambda x: term("reading", "maximum {x:g} MW", x=x),
    "max_i_ka": lambda x: term("reading", "rated {x:.3g} kA", x=x),
    "length_km": lambda x: term("reading", "{x:.2f} km long", x=x),
}
_FROM_THE_FILE = ("tap_pos", "step", "soc_percent", "max_p_mw", "max_i_ka", "length_km")
_FIRST_END = {
    "p_from_mw": "p_mw",
    "q_from_mvar": "q_mvar",
    "p_hv_mw": "p_mw",
    "q_hv_mvar": "q_mvar",
}


class ElementState(Value):
    id: Ref
    live: bool
    closed: bool | None
    readings: dict[str, float]


class StateReport(Report):
    elements: tuple[ElementState, ...]


class SupplyReport(Report):
    element: Ref
    supply_path: tuple[Ref, ...]
    feeds: tuple[Ref, ...]
    """The loads that have no other way to an infeed."""
    feeds_mw: float


class Matches(Report):
    elements: tuple[Ref, ...]


@tool
def element_state(ctx: ToolContext, elements: ElementIds) -> StateReport:
    """Show the present state of elements: open or closed, voltage, loading, power, tap."""
    grid, states, lines = ctx.snapshot, [], []
    for ref in elements:
        grid.network.require(ref)
        closed = grid.value(ref, "closed") if ref.element == "switch" else None
        state = ElementState(
            id=ref, live=grid.is_live(ref), closed=closed, readings=readings_of(grid, ref)
        )
        states.append(state)
        readings = (_FORMATS[key](value) for key, value in state.readings.items())
        words = joined([*_describe_state(grid, state), *readings], ", ")
        lines += [term("element", "{ref} is {state}.", ref=grid.label(ref), state=words)]
    return StateReport(summary=joined(lines, "\n"), elements=tuple(states))


@tool
def trace_supply(ctx: ToolContext, element: Ref) -> SupplyReport:
    """Show what feeds an element, and which loads it feeds."""
    grid, live = ctx.snapshot, ctx.snapshot.topology.live
    grid.network.require(element)
    fed = next((node for node in grid.nodes_of(element) if node in live), None)
    devices = [link.device for _, link in path_to_root(live, fed)] if fed else []
    path = grid.topology.supply_path(fed) if fed else []
    kinds = grid.network.wiring.kinds
    breaker = next((device for device in devices if device and kinds[device] == "breaker"), None)
    without = grid.network.wiring.spread(
        [root for root, source in grid.topology.roots.items() if element not in (root, source)],
        lambda link, far: grid.topology.is_closed(link) and element not in (far, link.device),
    )
    bus_of = grid.network.bus_of
    feeds = {
        load: mw
        for load, mw in grid.demand_mw.items()
        if mw and bus_of[load] in live and bus_of[load] not in without
    }
    feeds_mw = round(sum(feeds.values()), 9)
    label = grid.label(element)
    said = [Text("{ref} is dead: nothing feeds it.", ref=label)]
    if fed:
        source, way = path[-1], listed(path[-2::-1], 12)
        said = [
            Text("{ref} is fed from {source} through {way}.", ref=label, source=source, way=way)
            if way
            else Text("{ref} is fed from {source}.", ref=label, source=source)
        ]
        if breaker:
            said += [Text("Its nearest breaker is {breaker}.", breaker=breaker)]
        if any(n in grid.topology.looped for n in (fed, *path) if n.element in ("line", "bus")):
            said += [Text("The grid is meshed here, so there are other ways.")]
        if feeds:
            count, size, loads = len(feeds), format_power(feeds_mw), listed(feeds)
            said += [Text("It feeds {n} loads, {size}: {loads}.", n=count, size=size, loads=loads)]
    return SupplyReport(
        summary=joined(said),
        element=element,
        supply_path=tuple(path),
        feeds=tuple(feeds),
        feeds_mw=feeds_mw,
    )


@tool
def find_elements(ctx: ToolContext, name: str) -> Matches:
    """Find the ids of elements whose names hold these words."""
    grid, words = ctx.snapshot, name.casefold().split()
    found = [
        Ref(kind, index)
        for kind in KIND_WORDS
        for index, own in grid.table(kind)["name"].dropna().items()
        if words and all(word in str(own).casefold() for word in words)
    ]
    names = listed_or_none(map(grid.label, found), 10)
    return Matches(summary=Text("Names that match: {names}.", names=names), elements=tuple(found))


def readings_of(grid: Snapshot, ref: Ref) -> dict[str, float]:
    solved = grid.flow.table(ref.element)
    found = {}
    if ref.index in solved.index and ref.element != "switch":
        found = {_FIRST_END.get(key, key): value for key, value in solved.loc[ref.index].items()}
    if ref.element == "bus":
        at_it = (mw for load, mw in grid.demand_mw.items() if grid.network.bus_of[load] == ref)
        found = {key: found.get(key, math.nan) for key in ("vm_pu", "va_degree")}
        found |= {
            "vm_kv": found["vm_pu"] * grid.value(ref, "vn_kv"),
            "load_mw": sum(at_it) or math.nan,
        }
    else:
        found.pop("va_degree", None)
    found |= {column: grid.value(ref, column, math.nan) for column in _FROM_THE_FILE}
    if found["length_km"] == 1 and (grid.table("line").length_km == 1).all():
        del found["length_km"]  # a per-unit case has no lengths, and 1 km stands in for each
    if ref in grid.network.limits.unrated:
        found |= {"loading_percent": math.nan, "max_i_ka": math.nan}
    return {key: float(found[key]) for key in _FORMATS if math.isfinite(found.get(key, math.nan))}


def _describe_state(grid: Snapshot, state: ElementState) -> Iterator[Text]:
    ref = state.id
    if state.closed is not None:
        yield term("element", "closed") if state.closed else term("element", "open")
        yield Text("between {nodes}", nodes=listed_with_and(grid.nodes_of(ref)))
    elif not grid.value(ref, "in_service"):
        yield term("element", "out of service")
    else:
        yield term("element", "live") if state.live else term("element", "dead")
    if ref.element in ("line", "trafo"):
        ends = {link.device for link in grid.network.wiring.at(ref)} - {ref}
        if opened := sorted(grid.topology.open & ends):
            yield Text("open at {switches}", switches=listed(opened))
    if scaling_of(grid, ref) == 0:
        yield Text("scaled to 0, so no power flows")
    if ref in grid.network.limits.unrated:
        yield Text("unrated, so its loading is unknown")
    if ref in grid.faulted:
        yield Text("in a faulted zone")
    if ref in grid.status.stuck:
        yield term("element", "stuck")
    if any(tag.element == ref for tag in grid.status.tags):
        yield term("element", "tagged")
    if grid.flow.failure:
        yield Text("with no readings, as the power flow has no solution")
