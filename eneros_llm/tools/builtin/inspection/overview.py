"""Tools that tell of the grid as a whole: totals, extremes and lists."""

from typing import Annotated, Literal, NamedTuple

import pandas as pd
from pydantic import Field

from eneros_llm.domain import Ref, Value
from eneros_llm.grid import Snapshot
from eneros_llm.i18n import listed
from eneros_llm.language.vocabulary import Told, power, zh, zh_listed
from eneros_llm.tools.context import ToolContext
from eneros_llm.tools.decorator import tool

_MOST = 20

Extreme = Literal[
    "lowest_voltage",
    "highest_voltage",
    "most_loaded_line",
    "least_loaded_line",
    "most_loaded_transformer",
    "highest_line_losses",
    "largest_load",
    "largest_generator",
]


class _Measure(NamedTuple):
    tables: tuple[str, ...]
    column: str
    lowest_first: bool
    chinese: str


_MEASURES: dict[Extreme, _Measure] = {
    "lowest_voltage": _Measure(("bus",), "vm_pu", True, "电压最低"),
    "highest_voltage": _Measure(("bus",), "vm_pu", False, "电压最高"),
    "most_loaded_line": _Measure(("line",), "loading_percent", False, "负载率最高的线路"),
    "least_loaded_line": _Measure(("line",), "loading_percent", True, "负载率最低的线路"),
    "most_loaded_transformer": _Measure(
        ("trafo", "trafo3w"), "loading_percent", False, "负载率最高的变压器"
    ),
    "highest_line_losses": _Measure(("line",), "pl_mw", False, "损耗最大的线路"),
    "largest_load": _Measure(("load",), "p_mw", False, "最大的负荷"),
    "largest_generator": _Measure(("gen", "sgen"), "p_mw", False, "出力最大的发电机"),
}
_FORMATS = {
    "vm_pu": "{:.4f} pu",
    "loading_percent": "{:.1f} %",
    "pl_mw": "{:.4f} MW",
    "p_mw": "{:.3f} MW",
}


class Ranked(Value):
    element: Ref
    value: float


class Ranking(Told):
    column: str
    ranked: tuple[Ranked, ...]


class Totals(Told):
    demand_mw: float
    unserved_mw: float | None
    generation_mw: float | None
    infeed_mw: float | None
    losses_mw: float | None
    counts: dict[str, int]


class Listing(Told):
    elements: tuple[Ref, ...]


@tool
def find_extreme(
    ctx: ToolContext, what: Extreme, count: Annotated[int, Field(ge=1, le=_MOST)] = 1
) -> Ranking:
    """Find the lowest or highest voltage, the most loaded line or transformer, and the like."""
    grid, (tables, column, lowest_first, chinese) = ctx.snapshot, _MEASURES[what]
    english = what.replace("_", " ").capitalize()
    ranked = _ranked(grid, tables, column, lowest_first)[:count]
    if not ranked and column == "loading_percent" and grid.network.limits.unrated:
        column = "p_from_mw" if tables == ("line",) else "p_hv_mw"
        ranked = _ranked(grid, tables, column, lowest_first)[:count]
        english += ", by power since none has a rating"
        chinese += "（均无额定值，按功率排序）"
    return _ranking(grid, english, chinese, column, ranked)


@tool
def loaded_above(ctx: ToolContext, percent: float) -> Ranking:
    """List the lines and transformers that are loaded above a percentage."""
    ranked = _ranked(ctx.snapshot, ("line", "trafo", "trafo3w"), "loading_percent", False)
    above = [each for each in ranked if each.value > percent]
    english, chinese = (
        f"{len(above)} branches above {percent:g} %",
        f"负载率超过 {percent:g} % 的支路有{len(above)}条",
    )
    if ctx.snapshot.flow.failure:
        english, chinese = "The loadings are not known", "负载率未知"
    elif unrated := len(ctx.snapshot.network.limits.unrated):
        english, chinese = (
            f"{english} ({unrated} are unrated)",
            f"{chinese}（另有{unrated}条无额定值）",
        )
    return _ranking(ctx.snapshot, english, chinese, "loading_percent", above)


@tool
def grid_totals(ctx: ToolContext) -> Totals:
    """Give total demand, generation, infeed, losses and unserved load, and count the elements."""
    grid, flow = ctx.snapshot, ctx.snapshot.flow

    def output_mw(*tables: str) -> float | None:
        solved = (flow.table(table).get("p_mw", pd.Series(dtype=float)).sum() for table in tables)
        return float(sum(solved)) if flow.converged else None

    demand_mw, unserved_mw = grid.asked_mw, grid.unserved_mw
    generation_mw, infeed_mw = output_mw("gen", "sgen"), output_mw("ext_grid")
    counts = {
        kind: len(grid.table(kind))
        for kind in ("bus", "line", "trafo", "switch", "load", "gen", "sgen")
    }
    en = f"Demand is {power(demand_mw)}, of which {unserved_mw:.3f} MW is unserved. "
    cn = f"总负荷 {power(demand_mw)}，其中失电 {unserved_mw:.3f} MW。"
    if generation_mw is None or infeed_mw is None:
        en = f"Demand is {power(demand_mw)}, and {unserved_mw:.3f} MW of it is cut off or shed. "
        en += "The power flow has no solution, so how much is served is not known."
        cn = f"总负荷 {power(demand_mw)}，其中已断开或切除 {unserved_mw:.3f} MW。"
        cn += "潮流无解，实际供电量未知。"
    else:
        supplied = f"{generation_mw + infeed_mw:.3f} MW"
        en += f"Losses are {power(flow.losses_mw)}. Generation is {supplied}: "
        en += f"{generation_mw:.3f} MW from generators and {infeed_mw:.3f} MW from infeeds."
        cn += f"网损 {power(flow.losses_mw)}。总发电 {supplied}，"
        cn += f"其中发电机 {generation_mw:.3f} MW，外部电网 {infeed_mw:.3f} MW。"
    en += "\nThe grid has {bus} buses, {line} lines, {trafo} transformers, {switch} switches, "
    en += "{load} loads, {gen} generators and {sgen} static generators."
    cn += "\n全网有{bus}条母线、{line}条线路、{trafo}台变压器、{switch}个开关、"
    cn += "{load}个负荷、{gen}台发电机、{sgen}个分布式电源。"
    return Totals(
        summary=en.format(**counts),
        summary_zh=cn.format(**counts),
        demand_mw=demand_mw,
        unserved_mw=grid.margins.unserved_mw,
        generation_mw=generation_mw,
        infeed_mw=infeed_mw,
        losses_mw=flow.losses_mw if flow.converged else None,
        counts=counts,
    )


@tool
def list_elements(
    ctx: ToolContext, which: Literal["open", "without_supply", "tagged", "feeders"]
) -> Listing:
    """List the open switches, the loads without supply, what is tagged or stuck, or the feeders."""
    grid, unserved = ctx.snapshot, power(ctx.snapshot.unserved_mw)
    off = [*(grid.unserved | grid.shed)]
    heads = [feeder.heads[0] for feeder in grid.topology.feeders]
    english, chinese, found = {
        "open": ("Open", "处于断开状态的设备", sorted(grid.topology.open)),
        "without_supply": (f"Without supply, {unserved}", f"失电 {unserved}", off),
        "tagged": ("Tagged or stuck", "挂牌或拒动的设备", sorted(grid.locked)),
        "feeders": ("Feeders, by first line", "馈线（按首段线路）", heads),
    }[which]
    return Listing(
        summary=f"{english}: {listed(found, _MOST) or 'none'} ({len(found)} in all).",
        summary_zh=f"{chinese}：{zh_listed(found, _MOST) or '无'}，共{len(found)}个。",
        elements=tuple(found),
    )


def _ranked(
    grid: Snapshot, tables: tuple[str, ...], column: str, lowest_first: bool
) -> list[Ranked]:
    skipped = grid.network.limits.unrated if column == "loading_percent" else ()
    found = [
        Ranked(element=ref, value=abs(value) if column.startswith(("p_from", "p_hv")) else value)
        for table in tables
        for index, value in grid.flow.table(table)
        .get(column, pd.Series(dtype=float))
        .dropna()
        .items()
        if (ref := Ref(table, index)) not in skipped and grid.is_live(ref)
    ]
    return sorted(found, key=lambda each: each.value, reverse=not lowest_first)


def _ranking(
    grid: Snapshot, english: str, chinese: str, column: str, ranked: list[Ranked]
) -> Ranking:
    shown = [
        (each.element, _FORMATS.get(column, "{:.3f} MW").format(each.value)) for each in ranked
    ]
    en = listed((f"{grid.label(element)} at {value}" for element, value in shown), _MOST)
    cn = zh_listed((f"{zh(element, grid)} {value}" for element, value in shown), _MOST)
    if grid.flow.failure:
        en, cn = "the power flow has no solution", "潮流无解"
    return Ranking(
        summary=f"{english}: {en or 'none'}.",
        summary_zh=f"{chinese}：{cn or '无'}。",
        column=column,
        ranked=tuple(ranked),
    )
