"""The tools that forecast load and renewable power."""

import math
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from eneros_llm.domain import ForecastPoint, InputError
from eneros_llm.i18n import Text, joined
from eneros_llm.language.vocabulary import Told
from eneros_llm.planning.assets.outlook import load_mw, renewable_mw
from eneros_llm.planning.forecasting import (
    COVERAGE,
    MAX_HORIZON_HOURS,
    Series,
    ShortHistoryError,
    forecast,
)
from eneros_llm.planning.forecasting.combining import band_at, ending_together, summed
from eneros_llm.planning.forecasting.sources import in_file, renewables_in_file
from eneros_llm.tools.context import ToolContext
from eneros_llm.tools.decorator import tool
from eneros_llm.tools.histories import (
    RENEWABLES,
    Column,
    Histories,
    histories,
    require_no_file_options,
)

Horizon = Annotated[float, Field(gt=0, le=MAX_HORIZON_HOURS)]

_ZH = {"load": "负荷", "solar": "光伏", "wind": "风电", "other": "其他电源", "renewable": "新能源"}
_AFTER_THE_PROFILES = Text.pair(
    "It follows the end of the grid's profiles. As they are not being replayed, plans keep to "
    "present values.",
    "该预测接在电网曲线的末尾；曲线未在回放，各项计划仍按当前值。",
)


class ForecastReport(Told):
    points: tuple[ForecastPoint, ...]
    """Empty if the history is too short."""
    unit: str = "MW"
    confidence: float = 0
    """The share of outcomes between `low` and `high`. 0 where present values stand in."""
    notes: tuple[str, ...] = ()
    """What was assumed in reading the history."""


@tool
def forecast_load(
    ctx: ToolContext,
    history: Path | None = None,
    horizon_hours: Horizon = 24,
    column: Column = None,
    timezone: str | None = None,
) -> ForecastReport:
    """Forecast the load over the coming hours, with a 90 % interval.

    It learns from the site's own history, or from the CSV or Excel file named in history.
    """
    if history:
        found = Histories([Series("load", in_file(history, "load", column, timezone))])
    else:
        require_no_file_options("history", column, timezone)
        found = histories(ctx, ["load"])
    if not found.series:
        return _held(ctx, "load", load_mw(ctx.snapshot), horizon_hours)
    return _report(ctx, found, horizon_hours)


@tool
def forecast_renewable(
    ctx: ToolContext,
    history: Path | None = None,
    horizon_hours: Horizon = 24,
    kind: Literal["solar", "wind"] | None = None,
    column: Column = None,
    timezone: str | None = None,
) -> ForecastReport:
    """Forecast solar and wind power over the coming hours, with a 90 % interval.

    It gives their sum, or one kind. It learns from the site's own history, or from the CSV or
    Excel file named in history.
    """
    if history and kind:
        found = Histories([Series(kind, in_file(history, kind, column, timezone))])
    elif history:
        found = Histories(renewables_in_file(history, column, timezone))
    else:
        require_no_file_options("history", column, timezone)
        found = histories(ctx, [kind] if kind else RENEWABLES)
    if not found.series:
        return _held(ctx, kind or "renewable", renewable_mw(ctx.snapshot), horizon_hours)
    return _report(ctx, found, horizon_hours)


def present_values(ctx: ToolContext, p_mw: float, hours: float) -> tuple[ForecastPoint, ...]:
    now, leads = ctx.plant_time, range(1, math.ceil(hours) + 1)
    return tuple(
        ForecastPoint(time=now + timedelta(hours=n), value=p_mw, low=p_mw, high=p_mw) for n in leads
    )


def _held(ctx: ToolContext, what: str, p_mw: float, hours: float) -> ForecastReport:
    whole, key = ("load", "load") if what == "load" else ("renewable", "solar or wind")
    return ForecastReport(
        summary=f"There is no {what} history, so the present {whole} total, {p_mw:.3f} MW, stands "
        f"for the next {hours:g} h, with no interval. For a forecast, name a file in history, or "
        f"as {key} under [data] in eneros.toml.",
        summary_zh=f"没有{_ZH[what]}历史数据，未来{hours:g}小时按当前{_ZH[whole]} "
        f"{p_mw:.3f} MW 计，不给出区间。"
        "如需预测，请用 history 参数或 eneros.toml 的 [data] 指定文件。",
        points=present_values(ctx, p_mw, hours),
    )


def _report(ctx: ToolContext, found: Histories, hours: float) -> ForecastReport:
    series = sorted(ending_together(found.series), key=lambda each: -each.history.step)
    unit, *other_units = {each.history.unit for each in series}
    if other_units:
        raise InputError("Solar and wind are in different units. Give both in MW, or set kind.")
    notes = tuple(dict.fromkeys(note for each in series for note in each.history.notes))
    try:
        made = [forecast(each, hours) for each in series]
    except ShortHistoryError as short:
        return ForecastReport(
            summary=str(short), summary_zh=short.message_zh, points=(), notes=notes
        )
    times, band = made[0].times, made[0].band
    if len(series) > 1:
        leads = np.arange(1, len(times) + 1) * (series[0].history.step / timedelta(hours=1))
        band = summed([band_at(each, leads) for each in series])
    points = tuple(
        ForecastPoint(time=time, value=value, low=low, high=high)
        for time, value, low, high in zip(times.to_pydatetime(), *band, strict=True)
    )
    said = [*_headline(series, points, hours), *dict.fromkeys(n for m in made for n in m.notes)]
    said += [_AFTER_THE_PROFILES] * (found.from_profiles and not ctx.snapshot.status.time)
    return ForecastReport(
        summary=joined(said),
        summary_zh=joined(said).zh,
        points=points,
        unit=unit,
        confidence=COVERAGE,
        notes=notes,
    )


def _headline(
    series: list[Series], points: tuple[ForecastPoint, ...], hours: float
) -> Iterator[Text]:
    what = series[0].kind if len(series) == 1 and series[0].kind != "other" else "renewable"
    peak, trough = (pick(points, key=lambda point: point.value) for pick in (max, min))
    mean, unit = sum(point.value for point in points) / len(points), series[0].history.unit
    digits = 0 if abs(peak.value) >= 1000 else 1 if abs(peak.value) >= 100 else 3
    top, low, high, least, average = (
        f"{figure:.{digits}f}" for figure in (peak.value, peak.low, peak.high, trough.value, mean)
    )
    share = round(COVERAGE * 100)
    start, at = f"{points[0].time:%Y-%m-%d %H:%M}", f"{peak.time:%m-%d %H:%M}"
    yield Text.pair(
        f"The {what} forecast for {hours:g} h from {start} peaks at {top} {unit} at "
        f"{peak.time:%H:%M} on {peak.time:%d %b} ({share} % interval {low} to {high}). "
        f"Its mean is {average} {unit} and its lowest {least} {unit}.",
        f"自 {start} 起{hours:g}小时的{_ZH[what]}预测：最高 {top} {unit}，出现在 {at}"
        f"（{share} % 区间 {low} 至 {high}），平均 {average} {unit}，最低 {least} {unit}。",
    )
