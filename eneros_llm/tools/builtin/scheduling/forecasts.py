"""The tools that forecast load and renewable power."""

import math
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from eneros_llm.domain import ForecastPoint, InputError, Sentence
from eneros_llm.grid import file_history
from eneros_llm.i18n import Text, joined, term
from eneros_llm.planning.assets.outlook import load_mw, renewable_mw
from eneros_llm.planning.forecasting.combining import band_at, sum_bands, trim_to_common_end
from eneros_llm.planning.forecasting.learner import COVERAGE
from eneros_llm.planning.forecasting.prediction import (
    MAX_HORIZON_HOURS,
    SERIES_NAMES,
    Series,
    ShortHistoryError,
    forecast,
)
from eneros_llm.planning.forecasting.sources import renewables_in_file
from eneros_llm.tools import ToolContext, tool
from eneros_llm.tools.histories import (
    RENEWABLES,
    Column,
    Histories,
    require_no_file_options,
    site_histories,
)
from eneros_llm.tools.reports import Report, format_time

Horizon = Annotated[float, Field(gt=0, le=MAX_HORIZON_HOURS)]

_AFTER_THE_PROFILES = Text(
    "It follows the end of the grid's profiles. As they are not being replayed, plans keep to "
    "present values."
)


class ForecastReport(Report):
    points: tuple[ForecastPoint, ...]
    """Empty if the history is too short."""
    unit: str = "MW"
    confidence: float = 0
    """The share of outcomes between `low` and `high`. 0 where present values stand in."""
    notes: tuple[Sentence, ...] = ()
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
        found = Histories([Series("load", file_history(history, "load", column, timezone))])
    else:
        require_no_file_options("history", column, timezone)
        found = site_histories(ctx, ["load"])
    if not found.series:
        return _flat_report(ctx, "load", load_mw(ctx.snapshot), horizon_hours)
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
        found = Histories([Series(kind, file_history(history, kind, column, timezone))])
    elif history:
        found = Histories(renewables_in_file(history, column, timezone))
    else:
        require_no_file_options("history", column, timezone)
        found = site_histories(ctx, [kind] if kind else RENEWABLES)
    if not found.series:
        return _flat_report(ctx, kind or "renewable", renewable_mw(ctx.snapshot), horizon_hours)
    return _report(ctx, found, horizon_hours)


def flat_forecast(ctx: ToolContext, p_mw: float, hours: float) -> tuple[ForecastPoint, ...]:
    now, leads = ctx.plant_time, range(1, math.ceil(hours) + 1)
    return tuple(
        ForecastPoint(time=now + timedelta(hours=n), value=p_mw, low=p_mw, high=p_mw) for n in leads
    )


def _flat_report(ctx: ToolContext, what: str, p_mw: float, hours: float) -> ForecastReport:
    summary = Text(
        "There is no {kind} history, so the present {whole} total, {mw:.3f} MW, stands for the "
        "next {hours:g} h, with no interval. For a forecast, name a file in history, or as {key} "
        "under [data] in eneros.toml.",
        kind=SERIES_NAMES[what],
        whole=SERIES_NAMES["load" if what == "load" else "renewable"],
        mw=p_mw,
        hours=hours,
        key="load" if what == "load" else term("keys", "solar or wind"),
    )
    return ForecastReport(summary=summary, points=flat_forecast(ctx, p_mw, hours))


def _report(ctx: ToolContext, found: Histories, hours: float) -> ForecastReport:
    series = sorted(trim_to_common_end(found.series), key=lambda each: -each.history.step)
    unit, *other_units = {each.history.unit for each in series}
    if other_units:
        raise InputError("Solar and wind are in different units. Give both in MW, or set kind.")
    notes = tuple(dict.fromkeys(note for each in series for note in each.history.notes))
    try:
        made = [forecast(each, hours) for each in series]
    except ShortHistoryError as short:
        return ForecastReport(summary=str(short), points=(), notes=notes)
    times, band = made[0].times, made[0].band
    if len(series) > 1:
        leads = np.arange(1, len(times) + 1) * (series[0].history.step / timedelta(hours=1))
        band = sum_bands([band_at(each, leads) for each in series])
    points = tuple(
        ForecastPoint(time=time, value=value, low=low, high=high)
        for time, value, low, high in zip(times.to_pydatetime(), *band, strict=True)
    )
    said = [_headline(series, points, hours), *dict.fromkeys(n for m in made for n in m.notes)]
    said += [_AFTER_THE_PROFILES] * (found.from_profiles and not ctx.snapshot.status.time)
    return ForecastReport(
        summary=joined(said), points=points, unit=unit, confidence=COVERAGE, notes=notes
    )


def _headline(series: list[Series], points: tuple[ForecastPoint, ...], hours: float) -> Text:
    what = series[0].kind if len(series) == 1 and series[0].kind != "other" else "renewable"
    peak, trough = (pick(points, key=lambda point: point.value) for pick in (max, min))
    mean, unit = sum(point.value for point in points) / len(points), series[0].history.unit
    digits = 0 if abs(peak.value) >= 1000 else 1 if abs(peak.value) >= 100 else 3
    figure = f"{{:.{digits}f}}".format
    return Text(
        "The {kind} forecast for {hours:g} h from {start} peaks at {top} {unit} at "
        "{time} ({share:.0f} % interval {low} to {high}). Its mean is {mean} {unit} "
        "and its lowest {least} {unit}.",
        kind=SERIES_NAMES[what],
        hours=hours,
        start=format_time(points[0].time),
        unit=unit,
        time=format_time(peak.time),
        share=COVERAGE * 100,
        top=figure(peak.value),
        low=figure(peak.low),
        high=figure(peak.high),
        mean=figure(mean),
        least=figure(trough.value),
    )
