"""One series' forecast: what of its history is used, and the models that are kept for reuse."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from eneros_llm.domain import InputError
from eneros_llm.grid import History
from eneros_llm.grid.model.kernel.blas import one_blas_thread
from eneros_llm.i18n import Text, by_english, counted, listed, term
from eneros_llm.planning.forecasting.filling import fill_missing_times
from eneros_llm.planning.forecasting.learner import Interval, Learner
from eneros_llm.planning.forecasting.outliers import without_outliers
from eneros_llm.planning.forecasting.timeline import (
    DAY,
    HOUR,
    LOOK_BACK_DAYS,
    ModelSpec,
    SeriesKind,
    Steps,
)

MAX_HORIZON_HOURS, MAX_POINTS = 31 * 24, 10_000
SERIES_NAMES = by_english(
    term("series", "load"),
    term("series", "solar"),
    term("series", "wind"),
    term("series", "other"),
    term("series", "renewable"),
)

_FEWEST_DAYS, _FEWEST_VALUES, _MOST_DAYS = 7, 28, 730
_REACHES_DAYS = (1, 2, 7, 31)
_WEATHER_GAP_HOURS = 6
_CONDITIONS = {
    "load": ("holiday", "temperature_c", "irradiance_w_m2"),
    "solar": ("irradiance_w_m2",),
    "wind": ("wind_speed_m_s",),
    "other": (),
}


class Series(NamedTuple):
    kind: SeriesKind
    history: History


class Forecast(NamedTuple):
    times: pd.DatetimeIndex
    """Each step after the history's last value."""
    band: Interval
    notes: tuple[Text, ...]


class ShortHistoryError(InputError):
    """A history has too few values for the forecast that was asked."""


@lru_cache(16)
def forecast(series: Series, hours: float) -> Forecast:
    kind, history = series
    steps = max(math.ceil(hours * (HOUR / history.step) - 1e-9), 1)
    if hours > MAX_HORIZON_HOURS or steps > MAX_POINTS:
        most = min(MAX_HORIZON_HOURS, MAX_POINTS * (history.step / HOUR))
        raise InputError(
            "A forecast from this history reaches {most:g} hours. Ask for less.", most=most
        )
    past = history.past.iloc[-math.ceil(_MOST_DAYS * DAY / history.step) :]
    past, wild = without_outliers(past, kind)
    needed = max(_FEWEST_DAYS * DAY, _FEWEST_VALUES * history.step, hours * HOUR)
    # A week in which the clocks go forward is an hour short.
    if (has := past.value.count() * history.step) + HOUR < needed:
        raise ShortHistoryError(
            "The {kind} history is too short: it has {has_days:g} days of values, and this "
            "forecast needs at least {needs_days}. Give a longer one; four weeks do well.",
            kind=SERIES_NAMES[kind],
            has_days=math.floor(has / DAY * 10) / 10,
            needs_days=math.ceil(needed / DAY),
        )

    past, unseen = fill_missing_times(past, kind, history.step)
    plain = ModelSpec(kind, history.step, next(n for n in _REACHES_DAYS if 24 * n >= hours))
    rows = _rows(past, history.future_rows(steps + plain.steps(_WEATHER_GAP_HOURS)), plain, steps)
    foreseen = _usable_weather(rows, plain, steps)
    covered = steps
    if foreseen:
        covered = int(rows[[*foreseen]].iloc[-steps:].notna().all(axis=1).cummin().sum())
    with one_blas_thread():
        informed = ModelSpec(kind, history.step, plain.reach_days, foreseen)
        parts = np.array(_predict(rows, informed, steps))
        if covered < steps:
            parts[:, covered:] = np.array(_predict(rows, plain, steps))[:, covered:]
    floor = 0 if kind != "load" or past.value.min() >= 0 else -np.inf
    ceiling = np.inf if kind == "load" else max(past.value.max(), 0)
    parts = np.clip(parts, floor, ceiling)
    parts.flags.writeable = False
    notes = (*_notes(rows, foreseen, covered, steps, has), *_cleaning_notes(wild, unseen))
    return Forecast(rows.index[-steps:], Interval(*parts), notes)


@lru_cache(16)
def without_wild_values(series: Series) -> Series:
    """Drops a series' outliers. With none it gives the same object, to reuse its forecast."""
    past, wild = without_outliers(series.history.past, series.kind)
    return Series(series.kind, replace(series.history, past=past)) if wild else series


def _rows(past: pd.DataFrame, ahead: pd.DataFrame, spec: ModelSpec, steps: int) -> pd.DataFrame:
    """Joins the past and the steps to come, and bridges short gaps in the weather."""
    conditions = [name for name in _CONDITIONS[spec.kind] if name in past]
    rows = pd.concat([past, ahead])
    if [*rows] != (columns := ["value", "clock", *conditions]):
        rows = rows[columns]
    for name in conditions:
        given = rows[name]
        if name == "holiday":
            rows[name] = given.fillna(given.groupby(rows.clock.dt.normalize()).transform("max"))
        elif given.hasnans:
            gap = given.isna().groupby(given.notna().cumsum()).transform("sum")
            bridged = given.interpolate(limit_area="inside")
            bridged = bridged.where(given.notna() | (gap <= spec.steps(_WEATHER_GAP_HOURS)))
            # Hourly weather ends short of a day of quarter hours.
            reaches_ahead = ahead[name].notna().any()
            rows[name] = bridged.ffill(limit=spec.steps(1)) if reaches_ahead else bridged
    return rows.iloc[: len(past) + steps]


def _weather_in(rows: pd.DataFrame) -> list[str]:
    return sorted({*rows.columns} - {"value", "clock", "holiday"})


def _usable_weather(rows: pd.DataFrame, spec: ModelSpec, steps: int) -> tuple[str, ...]:
    """Names the weather that is given for the first step, and for enough of the past."""
    chosen: list[str] = []
    for name in _weather_in(rows)[::-1]:
        known = len(rows[["value", *chosen, name]].dropna())
        enough = known >= max(spec.steps(24 * _FEWEST_DAYS - 1), _FEWEST_VALUES)
        chosen += [name] * bool(enough and pd.notna(rows[name].iloc[-steps]))
    return tuple(chosen)


def _predict(rows: pd.DataFrame, spec: ModelSpec, steps: int) -> Interval:
    """Predicts by a model trained up to the last midnight, so that one serves a whole day."""
    today = rows.clock.iloc[-steps].normalize()
    earlier = np.flatnonzero(rows.clock.to_numpy()[:-steps] < today.to_datetime64())
    digest = hashlib.sha256(rows.index.to_numpy("datetime64[ns]")[earlier].tobytes())
    for name in rows:
        digest.update(rows[name].to_numpy(None if name == "clock" else float)[earlier].tobytes())
    learner = _learner(_TrainingSet(spec, (*rows.columns, digest.digest()), rows, earlier))
    return learner.predict(rows.iloc[-steps - spec.steps(24) * (LOOK_BACK_DAYS + 3) :], steps)


@dataclass(frozen=True)
class _TrainingSet:
    spec: ModelSpec
    identity: tuple[object, ...]
    rows: pd.DataFrame = field(compare=False)
    chosen: Steps = field(compare=False)


@lru_cache(12)
def _learner(training: _TrainingSet) -> Learner:
    return Learner(training.rows.iloc[training.chosen], training.spec)


def _notes(
    rows: pd.DataFrame, foreseen: tuple[str, ...], covered: int, steps: int, has: pd.Timedelta
) -> Iterator[Text]:
    if foreseen and covered < steps:
        until = rows.index[covered - steps - 1]
        yield Text("It uses the weather given up to {until:%Y-%m-%d %H:%M}.", until=until)
    elif foreseen:
        yield Text("It uses the weather given.")
    elif unused := _weather_in(rows):
        yield Text(
            "For a closer one, give {name} for the past week and the hours ahead.", name=unused[-1]
        )
    if "holiday" in rows and rows.holiday.iloc[-steps:].hasnans:
        yield Text("Days beyond the file count as no holiday.")
    if has < LOOK_BACK_DAYS * DAY - HOUR:
        yield Text("With under four weeks of history, the interval is rough.")


def _cleaning_notes(wild: int, unseen: Sequence[str]) -> Iterator[Text]:
    if wild:
        yield counted(
            wild, "It leaves out {count} wild value.", "It leaves out {count} wild values."
        )
    if unseen:
        yield Text(
            "The history has no values at {times}, so those times of day are filled in.",
            times=listed(unseen, 3),
        )
