"""The tool that tells how much reserve there is."""

import math
from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from eneros_llm.domain import Ref, Value
from eneros_llm.i18n import listed
from eneros_llm.language.vocabulary import Sentence, Told, told, zh, zh_listed
from eneros_llm.planning.scheduling.model.fleet import running_units
from eneros_llm.planning.scheduling.reserve import IslandReserve, island_reserves, reserve_of
from eneros_llm.tools.context import ToolContext
from eneros_llm.tools.decorator import tool
from eneros_llm.tools.schedule_words import mw

_NAMED = 3
_SHOWN_MW = 5e-4


class UnitReserve(Value):
    unit: Ref
    up_mw: float | None
    down_mw: float | None
    """None where the file states no limit."""


class ReserveReport(Told):
    within_minutes: float
    up_mw: float
    down_mw: float
    """The sums over `units`, to which those with no limit add nothing."""
    required_up_mw: float
    required_down_mw: float
    short_mw: float | None
    """Summed over the islands, as one cannot help another. None without a power flow solution."""
    units: tuple[UnitReserve, ...]
    unlimited: tuple[Ref, ...]


@tool
def query_reserve(
    ctx: ToolContext, within_minutes: Annotated[float, Field(gt=0, le=1440)] | None = None
) -> ReserveReport:
    """Give each running unit's upward and downward reserve, against what is required.

    It is what they can reach within_minutes, which is 15 unless the site says otherwise.
    """
    grid, settings = ctx.snapshot, ctx.settings.dispatch
    minutes, running = within_minutes or settings.reserve_minutes, running_units(grid)
    islands, is_solved = island_reserves(grid, running, settings, minutes), grid.flow.converged
    units = [
        UnitReserve(unit=unit.ref, up_mw=_stated(up), down_mw=_stated(down))
        for unit in running
        if is_solved or unit.kind != "slack"
        for up, down in [reserve_of(grid, unit, minutes)]
        if up or down
    ]
    report = ReserveReport(
        summary="",
        summary_zh="",
        within_minutes=minutes,
        up_mw=sum(unit.up_mw or 0 for unit in units),
        down_mw=sum(unit.down_mw or 0 for unit in units),
        required_up_mw=sum(island.required_up_mw for island in islands),
        required_down_mw=sum(island.required_down_mw for island in islands),
        short_mw=sum(island.short_mw for island in islands) if is_solved else None,
        units=tuple(sorted(units, key=lambda unit: -(unit.up_mw or 0))),
        unlimited=tuple(unit.unit for unit in units if None in (unit.up_mw, unit.down_mw)),
    )
    return report.model_copy(update=told([*_offered(report), *_verdict(report, islands)]))


def _stated(p_mw: float) -> float | None:
    return round(p_mw, 6) if math.isfinite(p_mw) else None


def _offered(report: ReserveReport) -> Iterator[Sentence]:
    up, down, minutes = mw(report.up_mw), mw(report.down_mw), f"{report.within_minutes:g}"
    yield (
        f"Within {minutes} minutes, units can rise by {up} and fall by {down}.",
        f"{minutes}分钟内可上调 {up}，可下调 {down}。",
    )
    if most := [
        (unit.unit, mw(unit.up_mw))
        for unit in report.units
        if unit.up_mw and unit.up_mw >= _SHOWN_MW
    ][:_NAMED]:
        yield (
            f"The most upward is on {listed(f'{ref} ({size})' for ref, size in most)}.",
            f"上调备用最多的是{zh_listed(f'{zh(ref)}（{size}）' for ref, size in most)}。",
        )
    if unlimited := report.unlimited:
        yield (
            f"Besides that, the file states no limit for {listed(unlimited, _NAMED)}.",
            f"此外，{zh_listed(unlimited, _NAMED)}没有给定出力限值，未计入。",
        )


def _verdict(report: ReserveReport, islands: list[IslandReserve]) -> Iterator[Sentence]:
    if not islands:
        yield "No part of the grid is live.", "全网失电。"
        return
    up, down = mw(report.required_up_mw), mw(report.required_down_mw)
    english, chinese = f"The requirement of {up} up", f"上调 {up}"
    if report.required_down_mw:
        english, chinese = f"{english} and {down} down", f"{chinese}、下调 {down}"
    if report.short_mw is None:
        yield (
            f"{english} cannot be judged: with no power flow solution, the slack is left out.",
            f"潮流不收敛，未计平衡机，无法判断是否满足{chinese} 的备用要求。",
        )
        return
    if (beyond := sum(island.over_mw + island.under_mw for island in islands)) > 0.01:
        yield (
            f"{mw(beyond)} is needed first, to bring the slack back in its range.",
            f"须先用 {mw(beyond)} 使平衡机回到出力范围内。",
        )
    if short := [island.island for island in islands if island.short_mw > 1e-4]:
        is_split = len(islands) > 1
        yield (
            f"{english} is missed by {mw(report.short_mw)}"
            + f", in the island of {listed(short, _NAMED)}" * is_split
            + ".",
            f"{zh_listed(short, _NAMED)}所在电气岛" * is_split
            + f"不满足{chinese} 的备用要求，缺 {mw(report.short_mw)}。",
        )
    else:
        yield f"{english} is met.", f"满足{chinese} 的备用要求。"
