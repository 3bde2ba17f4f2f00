"""Tools that tell of single elements."""

import math
from collections.abc import Iterator
from typing import Annotated

from pydantic import BeforeValidator, Field

from eneros_llm.domain import Ref, Value
from eneros_llm.grid import Snapshot, scaling_of, way_back
from eneros_llm.i18n import listed
from eneros_llm.language.vocabulary import KIND_WORDS, Told, power, zh, zh_listed
from eneros_llm.tools.context import ToolContext
from eneros_llm.tools.decorator import tool

Elements = Annotated[
    list[Ref],
    BeforeValidator(lambda given: given.split(",") if isinstance(given, str) else given),
    Field(min_length=1, max_length=20, description='Ids, such as ["line:12"]'),
]
Words = tuple[str, str]
"""In English and in Chinese."""

_READINGS = {
    "vm_pu": ("voltage {:.4f} pu", "电压 {:.4f} pu"),
    "vm_kv": ("{:.2f} kV", "{:.2f} kV"),
    "va_degree": ("angle {:.2f}°", "相角 {:.2f}°"),
    "loading_percent": ("loading {:.1f} %", "负载率 {:.1f} %"),
    "p_mw": ("{:.3f} MW", "有功 {:.3f} MW"),
    "q_mvar": ("{:.3f} Mvar", "无功 {:.3f} Mvar"),
    "i_ka": ("current {:.4f} kA", "电流 {:.4f} kA"),
    "pl_mw": ("losses {:.4f} MW", "损耗 {:.4f} MW"),
    "load_mw": ("load {:.3f} MW", "负荷 {:.3f} MW"),
    "tap_pos": ("tap {:g}", "分接头档位 {:g}"),
    "step": ("step {:g}", "档位 {:g}"),
    "soc_percent": ("charge {:.0f} %", "荷电状态 {:.0f} %"),
    "max_p_mw": ("maximum {:g} MW", "上限 {:g} MW"),
    "max_i_ka": ("rated {:.3g} kA", "额定 {:.3g} kA"),
    "length_km": ("{:.2f} km long", "长 {:.2f} km"),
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


class StateReport(Told):
    elements: tuple[ElementState, ...]


class SupplyReport(Told):
    element: Ref
    supply_path: tuple[Ref, ...]
    feeds: tuple[Ref, ...]
    """The loads that have no other way to an infeed."""
    feeds_mw: float


class Matches(Told):
    elements: tuple[Ref, ...]


@tool
def element_state(ctx: ToolContext, elements: Elements) -> StateReport:
    """Show the present state of elements: open or closed, voltage, loading, power, tap."""
    grid, states, english, chinese = ctx.snapshot, [], [], []
    for ref in elements:
        grid.network.require(ref)
        closed = grid.value(ref, "closed") if ref.element == "switch" else None
        state = ElementState(
            id=ref, live=grid.is_live(ref), closed=closed, readings=readings_of(grid, ref)
        )
        states.append(state)
        words = [*_condition(grid, state)]
        words += [
            (_READINGS[k][0].format(v), _READINGS[k][1].format(v))
            for k, v in state.readings.items()
        ]
        english.append(f"{grid.label(ref)} is {', '.join(en for en, _ in words)}.")
        chinese.append(f"{zh(ref, grid)}：{'，'.join(text for _, text in words)}。")
    return StateReport(
        summary="\n".join(english), summary_zh="\n".join(chinese), elements=tuple(states)
    )


@tool
def trace_supply(ctx: ToolContext, element: Ref) -> SupplyReport:
    """Show what feeds an element, and which loads it feeds."""
    grid, live = ctx.snapshot, ctx.snapshot.topology.live
    grid.network.require(element)
    fed = next((node for node in grid.nodes_of(element) if node in live), None)
    devices = [link.device for _, link in way_back(live, fed)] if fed else []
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
    en, cn = (
        f"{grid.label(element)} is dead: nothing feeds it.",
        f"{zh(element, grid)}已失电，没有电源。",
    )
    if fed:
        source, way = path[-1], path[-2::-1]
        en = f"{grid.label(element)} is fed from {source}" + (
            f" through {listed(way, 12)}" if way else ""
        )
        cn = f"{zh(element, grid)}由{zh(source)}供电" + (
            f"，途经{zh_listed(way, 12)}" if way else ""
        )
        en += f". Its nearest breaker is {breaker}." if breaker else "."
        cn += f"。最近的上级断路器是{zh(breaker)}。" if breaker else "。"
        if any(
            node in grid.topology.looped for node in (fed, *path) if node.element in ("line", "bus")
        ):
            en, cn = (
                f"{en} The grid is meshed here, so there are other ways.",
                f"{cn}此处为环网，还有其他供电路径。",
            )
        if feeds:
            en += f" It feeds {len(feeds)} loads, {power(feeds_mw)}: {listed(feeds)}."
            cn += f"它为{len(feeds)}个负荷供电，共 {power(feeds_mw)}：{zh_listed(feeds)}。"
    return SupplyReport(
        summary=en,
        summary_zh=cn,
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
    return Matches(
        summary=f"Names that match: {listed(map(grid.label, found), 10) or 'none'}.",
        summary_zh=f"名称匹配的元件：{zh_listed((zh(ref, grid) for ref in found), 10) or '无'}。",
        elements=tuple(found),
    )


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
    return {key: float(found[key]) for key in _READINGS if math.isfinite(found.get(key, math.nan))}


def _condition(grid: Snapshot, state: ElementState) -> Iterator[Words]:
    ref = state.id
    if state.closed is not None:
        yield ("closed", "合闸（闭合）") if state.closed else ("open", "分闸（断开）")
        served = grid.nodes_of(ref)
        yield f"between {' and '.join(map(str, served))}", f"位于{'与'.join(map(zh, served))}之间"
    elif not grid.value(ref, "in_service"):
        yield "out of service", "已停运"
    else:
        yield ("live", "带电运行") if state.live else ("dead", "已失电")
    if ref.element in ("line", "trafo"):
        ends = {link.device for link in grid.network.wiring.at(ref)} - {ref}
        if opened := sorted(grid.topology.open & ends):
            yield f"open at {listed(opened)}", f"{zh_listed(opened)}处断开"
    if scaling_of(grid, ref) == 0:
        yield "scaled to 0, so no power flows", "比例系数为 0，没有功率"
    if ref in grid.network.limits.unrated:
        yield "unrated, so its loading is unknown", "没有额定值，负载率未知"
    if ref in grid.faulted:
        yield "in a faulted zone", "位于故障区段"
    if ref in grid.status.stuck:
        yield "stuck", "拒动"
    if any(tag.element == ref for tag in grid.status.tags):
        yield "tagged", "已挂牌"
    if grid.flow.failure:
        yield "with no readings, as the power flow has no solution", "潮流无解，没有测量值"
