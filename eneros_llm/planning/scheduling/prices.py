"""The part of a price series that is bid on."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from eneros_llm.grid import Floats, History


@dataclass(frozen=True, eq=False)
class PriceSeries:
    times: tuple[datetime, ...]
    step_hours: float
    per_mwh: Floats
    """The prices, interpolated where they are not `known`."""
    known: Floats
    hours_ahead: Floats
    """The time from the present to each period's start."""
    series_periods: int

    @classmethod
    def of(cls, history: History, now: datetime, hours: float) -> "PriceSeries":
        """Takes the prices from the present period on or, if they are over, the last hours."""
        series, step = history.past.value, history.step
        present = in_timezone_of(series.index[0], now)
        count = max(int(timedelta(hours=hours) / step), 1)
        first = (present - series.index[0]) // step
        first = max(first if first < len(series) else len(series) - count, 0)
        part = slice(first, first + count)
        times = series.index[part]
        return cls(
            tuple(times.to_pydatetime()),
            step / timedelta(hours=1),
            series.interpolate().iloc[part].to_numpy(float),
            series.notna().iloc[part].to_numpy(float),
            np.asarray((times - present) / timedelta(hours=1), float),
            len(series),
        )

    @property
    def covers_now(self) -> bool:
        return bool(-self.step_hours < self.hours_ahead[0] <= 0)


def in_timezone_of(stamp: datetime, now: datetime) -> datetime:
    """Makes `now` comparable with `stamp`. If either has no zone, they share one clock."""
    if stamp.tzinfo and now.tzinfo:
        return now
    zoned: datetime = pd.Timestamp(now.replace(tzinfo=None)).tz_localize(
        stamp.tzinfo, ambiguous=True, nonexistent="shift_forward"
    )
    return zoned
