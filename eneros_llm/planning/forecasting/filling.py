"""Fills in the times of day at which a history never has a value."""

import pandas as pd

from eneros_llm.planning.forecasting.timeline import DAY, HOUR, LOOK_BACK_DAYS, SeriesKind

_SHORTEST_NIGHT = 3 * HOUR


def fill_missing_times(
    past: pd.DataFrame, kind: SeriesKind, step: pd.Timedelta
) -> tuple[pd.DataFrame, list[str]]:
    """Returns the history with those times filled, and the times. No like day has them.

    They lie between their neighbours, except that solar panels give nothing in a long blank.
    """
    if step >= DAY or not past.value.hasnans:
        return past, []
    time = past.clock - past.clock.dt.normalize()
    recent = slice(-round(LOOK_BACK_DAYS * DAY / step), None)
    counts = past.value.iloc[recent].groupby(time.iloc[recent]).count()
    if not len(unseen := counts.index[counts == 0]):
        return past, []
    filled = past.value.interpolate()
    if kind == "solar":
        blank = past.value.isna().groupby(past.value.notna().cumsum()).transform("sum")
        filled = filled.mask(past.value.isna() & (blank >= _SHORTEST_NIGHT / step), 0)
    values = past.value.mask(time.isin(unseen), filled)
    return past.assign(value=values), [f"{pd.Timestamp(0) + each:%H:%M}" for each in unseen]
