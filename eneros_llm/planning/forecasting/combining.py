"""Series on one scale of time, counted from each one's last value."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from eneros_llm.grid import Floats, History
from eneros_llm.planning.forecasting.learner import Interval
from eneros_llm.planning.forecasting.prediction import Series, forecast
from eneros_llm.planning.forecasting.timeline import HOUR


def band_at(series: Series, leads_hours: Floats) -> Interval:
    """Gives the forecast so many hours after the last value, which itself stands at 0."""
    history = series.history
    made, last = forecast(series, float(leads_hours[-1])), history.past.value.iloc[-1]
    own = np.arange(len(made.times) + 1) * (history.step / HOUR)
    return Interval._make(np.interp(leads_hours, own, [last, *part]) for part in made.band)


def values_at(history: History, leads_hours: Floats) -> Floats:
    """Reads a series' past values at leads of 0 and below, and bridges its gaps."""
    values = history.past.value.to_numpy(float)
    known = np.flatnonzero(np.isfinite(values))
    own = (known - known[-1]) * (history.step / HOUR)
    return np.asarray(np.interp(leads_hours, own, values[known]))


def span_hours(history: History) -> float:
    return float(max(len(history.past) - 1, 0) * (history.step / HOUR))


def sum_bands(bands: Sequence[Interval]) -> Interval:
    """Adds forecasts up. Their errors are taken as independent, so the margins add as squares."""
    value, low, high = np.moveaxis(np.array(bands), 1, 0)
    total = value.sum(axis=0)
    below, above = (np.linalg.norm(value - edge, axis=0) for edge in (low, high))
    return Interval(total, np.maximum(total - below, low.sum(axis=0)), total + above)


def trim_to_common_end(several: Sequence[Series]) -> list[Series]:
    """Cuts each series off where the first of them ends."""
    ends = [each.history.past.index[-1] for each in several if len(each.history.past)]
    if len(ends) < 2:
        return [*several]
    if not all(end.tz for end in ends):
        ends = [pd.Timestamp(end).tz_localize(None) for end in ends]
    return [Series(kind, history.until(min(ends))) for kind, history in several]
