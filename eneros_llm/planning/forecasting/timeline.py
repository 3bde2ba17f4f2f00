"""A history as arrays, and the like days before any of its steps."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from eneros_llm.grid import Floats
from eneros_llm.grid.model.kernel.arrays import Flags

SeriesKind = Literal["load", "solar", "wind", "other"]
"""`other` is renewable power of another or a mixed kind."""
Steps = NDArray[np.int64]

HOUR, DAY = pd.Timedelta(hours=1), pd.Timedelta(days=1)
LOOK_BACK_DAYS = 28
MONDAY, FRIDAY, SATURDAY, SUNDAY = 0, 4, 5, 6

_A_MONDAY = np.datetime64("2024-01-01")
_HALF_LIFE_DAYS = 7
_UNLIKE_DAY = 0.02
"""The weight of a day of another kind, which counts only where there is none of the same."""


@dataclass(frozen=True)
class ModelSpec:
    """What a forecasting model predicts, how far ahead, and from which weather."""

    kind: SeriesKind
    step: pd.Timedelta
    reach_days: int
    foreseen: tuple[str, ...] = ()
    """The weather that is known for the steps to be forecast."""

    def steps(self, hours: float) -> int:
        return max(1, round(hours * HOUR / self.step))


class SeriesData:
    """A history as arrays, with values in multiples of `scale` and a step for each of `rows`."""

    def __init__(self, rows: pd.DataFrame, spec: ModelSpec, scale: float) -> None:
        self.spec, self.rows = spec, rows
        self.values: Floats = rows.value.to_numpy(float) / scale
        steady = rows.index.to_numpy("datetime64[ns]")  # in UTC, if it has a zone
        # People live by the clock and the calendar, and the weather does not.
        by_people = spec.kind == "load"
        times = rows.clock.to_numpy("datetime64[ns]") if by_people else steady
        days = times.astype("datetime64[D]")
        self.shift: Steps = np.rint((times - steady) / spec.step.to_numpy()).astype(int)
        self.angle: Floats = 2 * np.pi * ((times - days) / DAY.to_numpy())
        self.holiday: Flags = np.asarray(rows.get("holiday", np.zeros(len(rows))) == 1)
        weekdays = (days - _A_MONDAY).astype(int) % 7
        self.weekday: Steps = np.where(self.holiday, SUNDAY, weekdays) * by_people

    def trailing_mean(self, series: Floats, hours: float) -> Floats:
        """Averages a series over the hours up to each step."""
        if not hours:
            return series
        return np.asarray(pd.Series(series).rolling(self.spec.steps(hours), min_periods=1).mean())


class LikeDays:
    """For each step in `at`, the same time on the latest days that do not lie after `known`."""

    def __init__(self, data: SeriesData, at: Steps, known: Steps) -> None:
        per_day, ages = data.spec.steps(24), np.arange(LOOK_BACK_DAYS)
        days_back = -((known - at) // per_day)[:, None] + ages
        rows = at[:, None] - days_back * per_day
        rows += data.shift[at, None] - data.shift[np.maximum(rows, 0)]
        usable = (rows >= 0) & (rows <= known[:, None])
        self._rows = np.where(usable, rows, 0)
        self._usable = usable & np.isfinite(data.values[self._rows])
        weekday, earlier = data.weekday[at, None], data.weekday[self._rows]
        self.same_weekday: Flags = weekday == earlier
        alike = np.maximum(weekday, FRIDAY) == np.maximum(earlier, FRIDAY)
        recency = 0.5 ** (ages / _HALF_LIFE_DAYS)
        self._weights = self._usable * np.where(alike, 1, _UNLIKE_DAY) * recency

    def by_day(self, series: Floats) -> Floats:
        """Gives a series' values with a column for each day, the latest first."""
        return np.where(self._usable, series[self._rows], np.nan)

    def usual(self, series: Floats) -> Floats:
        """Averages the like days (workdays, Saturdays or Sundays), the recent ones most."""
        return row_means(series[self._rows], self._weights)


def row_means(values: Floats, weights: Floats | Flags | float = 1.0) -> Floats:
    """Averages each row's known values, and gives NaN where it has none."""
    known = np.isfinite(values)
    counted = known * weights
    with np.errstate(invalid="ignore"):
        means: Floats = np.einsum("ij,ij->i", np.where(known, values, 0), counted) / counted.sum(1)
    return means
