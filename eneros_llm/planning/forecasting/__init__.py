"""Forecasts of load, solar and wind from their history."""

from eneros_llm.planning.forecasting.learner import COVERAGE, Interval
from eneros_llm.planning.forecasting.prediction import (
    MAX_HORIZON_HOURS,
    SERIES_NAMES,
    Series,
    ShortHistoryError,
    forecast,
)
from eneros_llm.planning.forecasting.timeline import SeriesKind

__all__ = [
    "COVERAGE",
    "MAX_HORIZON_HOURS",
    "SERIES_NAMES",
    "Interval",
    "Series",
    "SeriesKind",
    "ShortHistoryError",
    "forecast",
]
