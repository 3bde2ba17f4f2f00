"""One series' forecast: what of its history is used, and the models that are kept for reuse."""

import hashlib
import math
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from eneros_llm.domain import InputError
from eneros_llm.grid import History
from eneros_llm.grid.model.kernel.blas import one_blas_thread
from eneros_llm.i18n import counted, listed
from eneros_llm.planning.forecasting.filling import with_every_time_of_day
from eneros_llm.planning.forecasting.learner import Band, Learner
from eneros_llm.planning.forecasting.outliers import tamed
from eneros_llm.planning.forecasting.timeline import DAY, HOUR, LOOK_BACK_DAYS, Kind, Recipe

MAX_HORIZON_HOURS, MAX_POINTS = 31 * 24, 10_000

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
    kind: Kind
    history: History


class Note(NamedTuple):
    english: str
    chinese: str


class Forecast(NamedTuple):
    times: pd.DatetimeIndex
    """Each step after the history's last value."""
    band: Band
    notes: tuple[Note, ...]


class ShortHistoryError(InputError):
    def __init__(self, kind: Kind, has_days: float, needs_days: float) -> None:
        self.has_days, self.needs_days = math.floor(has_days * 10) / 10, math.ceil(needs_days)
        super().__init__(
            f"The {kind} history is too short: it has {self.has_days:g} days of values, and this "
            f"forecast needs at least {self.needs_days}. Give a longer one; four weeks do well."
        )


@lru_cache(16)
def forecast(series: Series, hours: float) -> Forecast:
    kind, history = series
    steps = max(math.ceil(hours * (HOUR / history.step) - 1e-9), 1)
    if hours > MAX_HORIZON_HOURS or steps > MAX_POINTS:
        most = min(MAX_HORIZON_HOURS, MAX_POINTS * (history.step / HOUR))
        raise InputError(f"A forecast from this history reaches {most:g} hours. Ask for less.")
    past = history.past.iloc[-math.ceil(_MOST_DAYS * DAY / history.step) :]
    past, wild = tamed(past, kind)
    needed = max(_FEWEST_DAYS * DAY, _FEWEST_VALUES * history.step, hours * HOUR)
    # A week in which the clocks go forward is an hour short.
    if (has := past.value.count() * history.step) + HOUR < needed:
        raise ShortHistoryError(kind, has / DAY, needed / DAY)

    past, unseen = with_every_time_of_day(past, kind, history.step)
    plain = Recipe(kind, history.step, next(n for n in _REACHES_DAYS if 24 * n >= hours))
    rows = _rows(past, history.following(steps + plain.steps(_WEATHER_GAP_HOURS)), plain, steps)
    foreseen = _foreseen(rows, plain, steps)
    covered = int(rows[[*foreseen]].iloc[-steps:].notna().all(axis=1).cummin().sum())
    with one_blas_thread():
        informed = Recipe(kind, history.step, plain.reach_days, foreseen)
        parts = np.array(_predicted(rows, informed, steps))
        if covered < steps:
            parts[:, covered:] = np.array(_predicted(rows, plain, steps))[:, covered:]
    floor = 0 if kind != "load" or past.value.min() >= 0 else -np.inf
    ceiling = np.inf if kind == "load" else max(past.value.max(), 0)
    parts = np.clip(parts, floor, ceiling)
    parts.flags.writeable = False
    notes = _notes(rows, foreseen, covered, steps, has)
    if wild:
        notes += (
            Note(
                f"It leaves out {counted(wild, '{count} wild value', '{count} wild values')}.",
                f"已剔除{wild}个异常值。",
            ),
        )
    if unseen:
        times, times_zh = listed(unseen, 3), "、".join(unseen[:3]) + "等" * (len(unseen) > 3)
        english = f"The history has no values at {times}, so those times of day are filled in."
        notes += (Note(english, f"历史数据在 {times_zh} 时刻没有数值，已作填补。"),)
    return Forecast(rows.index[-steps:], Band(*parts), notes)


@lru_cache(16)
def without_wild_values(series: Series) -> Series:
    """The same object if it has none, so that its forecast is reused."""
    past, wild = tamed(series.history.past, series.kind)
    return Series(series.kind, replace(series.history, past=past)) if wild else series


def _rows(past: pd.DataFrame, ahead: pd.DataFrame, recipe: Recipe, steps: int) -> pd.DataFrame:
    """The past and the steps to come, with short gaps in the weather bridged."""
    conditions = [name for name in _CONDITIONS[recipe.kind] if name in past]
    rows = pd.concat([past, ahead])[["value", "clock", *conditions]]
    for name in conditions:
        given = rows[name]
        if name == "holiday":
            rows[name] = given.fillna(given.groupby(rows.clock.dt.normalize()).transform("max"))
        elif given.hasnans:
            gap = given.isna().groupby(given.notna().cumsum()).transform("sum")
            bridged = given.interpolate(limit_area="inside")
            bridged = bridged.where(given.notna() | (gap <= recipe.steps(_WEATHER_GAP_HOURS)))
            # Hourly weather ends short of a day of quarter hours.
            reaches_ahead = ahead[name].notna().any()
            rows[name] = bridged.ffill(limit=recipe.steps(1)) if reaches_ahead else bridged
    return rows.iloc[: len(past) + steps]


def _foreseen(rows: pd.DataFrame, recipe: Recipe, steps: int) -> tuple[str, ...]:
    """The weather that is given for the first step, and for enough of the past to learn from."""
    chosen: list[str] = []
    for name in rows.columns.difference(["value", "clock", "holiday"])[::-1]:
        taught = len(rows[["value", *chosen, name]].dropna())
        enough = taught >= max(recipe.steps(24 * _FEWEST_DAYS - 1), _FEWEST_VALUES)
        chosen += [name] * bool(enough and pd.notna(rows[name].iloc[-steps]))
    return tuple(chosen)


def _predicted(rows: pd.DataFrame, recipe: Recipe, steps: int) -> Band:
    """The model learns up to the last midnight, so one serves a whole day, whoever asks first."""
    today = rows.clock.iloc[-steps].normalize()
    taught = rows.iloc[:-steps][rows.clock.iloc[:-steps] < today]
    digest = hashlib.sha256(pd.util.hash_pandas_object(taught).to_numpy().tobytes()).digest()
    learner = _learner(_Lesson(recipe, (*taught.columns, digest), taught))
    return learner.predict(rows.iloc[-steps - recipe.steps(24) * (LOOK_BACK_DAYS + 3) :], steps)


@dataclass(frozen=True)
class _Lesson:
    recipe: Recipe
    identity: tuple[object, ...]
    rows: pd.DataFrame = field(compare=False)


@lru_cache(12)
def _learner(lesson: _Lesson) -> Learner:
    return Learner(lesson.rows, lesson.recipe)


def _notes(
    rows: pd.DataFrame, foreseen: tuple[str, ...], covered: int, steps: int, has: pd.Timedelta
) -> tuple[Note, ...]:
    notes = []
    if foreseen and covered < steps:
        until = f"{rows.index[covered - steps - 1]:%Y-%m-%d %H:%M}"
        notes.append(Note(f"It uses the weather given up to {until}.", f"气象数据用至 {until}。"))
    elif foreseen:
        notes.append(Note("It uses the weather given.", "已计入所给的气象数据。"))
    elif unused := [*rows.columns.difference(["value", "clock", "holiday"])]:
        english = f"For a closer one, give {unused[-1]} for the past week and the hours ahead."
        notes.append(Note(english, f"给出近一周及预测时段的 {unused[-1]} 可提高精度。"))
    if "holiday" in rows and rows.holiday.iloc[-steps:].hasnans:
        english = "Days beyond the file count as no holiday."
        notes.append(Note(english, "文件之外的日期按非节假日计。"))
    if has < LOOK_BACK_DAYS * DAY - HOUR:
        english = "With under four weeks of history, the interval is rough."
        notes.append(Note(english, "历史不足四周，区间较粗略。"))
    return tuple(notes)
