"""Leaves out the readings that a faulty meter gave."""

import numpy as np
import pandas as pd

from eneros_llm.planning.forecasting.timeline import SeriesKind

_WILD_SHARE, _WILD_RANGES = 0.01, 10
_USUAL_SHARE, _DROPPED_OUT = 0.05, 0.2


def without_outliers(past: pd.DataFrame, kind: SeriesKind) -> tuple[pd.DataFrame, int]:
    """Masks the few readings that lie far beyond all others, and says how many they were."""
    low, high = past.value.quantile([_WILD_SHARE, 1 - _WILD_SHARE])
    wild = ((past.value - (low + high) / 2).abs() > _WILD_RANGES * (high - low)) & (high > low)
    if kind == "load":
        wild |= _trailing_outliers(past.value)
    if not wild.any():
        return past, 0
    values = past.value.mask(wild)
    values.iloc[-1] = values.ffill().iloc[-1]  # the forecast starts from the last step
    return past.assign(value=values), int(wild.sum())


def _trailing_outliers(load: pd.Series) -> pd.Series:
    """Flags odd final readings, which are often incomplete and would scale the whole forecast."""
    low, high = load.quantile([_USUAL_SHARE, 1 - _USUAL_SHARE], interpolation="nearest")
    least = _DROPPED_OUT * low if low > 0 else -np.inf
    most = high + _WILD_RANGES * max(high - low, abs(high) * _USUAL_SHARE) if high else np.inf
    odd = (load < least) | (load > most)
    return odd & (odd | load.isna())[::-1].cummin()[::-1]
