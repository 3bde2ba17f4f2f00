"""The tool that tells how much reserve there is."""

import math
from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from eneros_llm.domain import Ref, Value
from eneros_llm.i18n import Text, as_sentence, joined, listed
from eneros_llm.planning.scheduling.model.fleet import running_units
from eneros_llm.planning.scheduling.reserve import IslandReserve, island_reserves, reserve_of
from eneros_llm.tools import ToolContext, tool
from eneros_llm.tools.reports import Report, format_mw

_MOST_NAMED = 3
_SHOWN_MW = 5e-4


class UnitReserve(Value):
    unit: Ref
    up_mw: float | None
    down_mw: float | None
    """None where the file states no limit."""


class ReserveReport(Report):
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
        UnitReserve(unit=unit.ref, up_mw=_finite_or_none(up), down_mw=_finite_or_none(down))
        for unit in running
        if is_solved or unit.kind != "slack"
        for up, down in [reserve_of(grid, unit, minutes)]
        if up or down
    ]
    report = ReserveReport(
        summary="",
        within_minutes=minutes,
        up_mw=sum(unit.up_mw or 0 for unit in units),
        down_mw=sum(unit.down_mw or 0 for unit in units),
        required_up_mw=sum(island.required_up_mw for island in islands),
        required_down_mw=sum(island.required_down_mw for island in islands),
        short_mw=sum(island.short_mw for island in islands) if is_solved else None,
        units=tuple(sorted(units, key=lambda unit: -(unit.up_mw or 0))),
        unlimited=tuple(unit.unit for unit in units if None in (unit.up_mw, unit.down_mw)),
    )
    summary = joined([*_describe_reserve(report), *_describe_adequacy(report, islands)])
    return report.model_copy(update={"summary": summary})


def _finite_or_none(p_mw: float) -> float | None:
    return round(p_mw, 6) if math.isfinite(p_mw) else None


def _describe_reserve(report: ReserveReport) -> Iterator[Text]:
    yield Text(
        "Within {minutes:g} minutes, units can rise by {up} and fall by {down}.",
        minutes=report.within_minutes,
        up=format_mw(report.up_mw),
        down=format_mw(report.down_mw),
    )
    if most := [
        Text("{unit} ({size})", unit=unit.unit, size=format_mw(unit.up_mw))
        for unit in report.units[:_MOST_NAMED]
        if unit.up_mw and unit.up_mw >= _SHOWN_MW
    ]:
        yield Text("The most upward is on {units}.", units=listed(most))
    if unlimited := listed(report.unlimited, _MOST_NAMED):
        yield Text("Besides that, the file states no limit for {units}.", units=unlimited)


def _describe_adequacy(report: ReserveReport, islands: list[IslandReserve]) -> Iterator[Text]:
    if not islands:
        yield Text("No part of the grid is live.")
        return
    up, down = format_mw(report.required_up_mw), format_mw(report.required_down_mw)
    need = Text("The requirement of {up} up", up=up)
    if report.required_down_mw:
        need = Text("The requirement of {up} up and {down} down", up=up, down=down)
    if report.short_mw is None:
        yield Text(
            "{need} cannot be judged: with no power flow solution, the slack is left out.",
            need=need,
        )
        return
    if (beyond := sum(island.over_mw + island.under_mw for island in islands)) > 0.01:
        yield Text(
            "{size} is needed first, to bring the slack back in its range.", size=format_mw(beyond)
        )
    if not (
        short := listed((each.island for each in islands if each.short_mw > 1e-4), _MOST_NAMED)
    ):
        yield Text("{need} is met.", need=need)
        return
    miss = Text("{need} is missed by {size}", need=need, size=format_mw(report.short_mw))
    if len(islands) > 1:
        miss = Text("{miss}, in the island of {slacks}", miss=miss, slacks=short)
    yield as_sentence(miss)
