"""Leaves out the readings that a faulty meter gave."""

import numpy as np
import pandas as pd

from eneros_llm.grid import Floats
from eneros_llm.grid.model.kernel.arrays import Flags
from eneros_llm.planning.forecasting.timeline import SeriesKind

_WILD_SHARE, _WILD_RANGES = 0.01, 10
_USUAL_SHARE, _DROPPED_OUT = 0.05, 0.2


def without_outliers(past: pd.DataFrame, kind: SeriesKind) -> tuple[pd.DataFrame, int]:
    """Masks the few readings that lie far beyond all others, and says how many they were."""
    readings = past.value.to_numpy(float)
    if not len(known := readings[~np.isnan(readings)]):
        return past, 0
    low, high = np.quantile(known, [_WILD_SHARE, 1 - _WILD_SHARE])
    wild = (np.abs(readings - (low + high) / 2) > _WILD_RANGES * (high - low)) & (high > low)
    if kind == "load":
        wild |= _trailing_outliers(readings, known)
    if not wild.any():
        return past, 0
    values = past.value.mask(wild)
    values.iloc[-1] = values.ffill().iloc[-1]  # the forecast starts from the last step
    return past.assign(value=values), int(wild.sum())


def _trailing_outliers(load: Floats, known: Floats) -> Flags:
    """Flags odd final readings, which are often incomplete and would scale the whole forecast."""
    low, high = np.quantile(known, [_USUAL_SHARE, 1 - _USUAL_SHARE], method="nearest")
    least = _DROPPED_OUT * low if low > 0 else -np.inf
    most = high + _WILD_RANGES * max(high - low, abs(high) * _USUAL_SHARE) if high else np.inf
    odd = (load < least) | (load > most)
    trailing: Flags = odd & np.logical_and.accumulate((odd | np.isnan(load))[::-1])[::-1]
    return trailing
