"""Forecasts of load, solar and wind from their history."""

from eneros_llm.planning.forecasting.learner import COVERAGE, Band
from eneros_llm.planning.forecasting.prediction import (
    MAX_HORIZON_HOURS,
    Note,
    Series,
    ShortHistoryError,
    forecast,
)
from eneros_llm.planning.forecasting.timeline import Kind

__all__ = [
    "COVERAGE",
    "MAX_HORIZON_HOURS",
    "Band",
    "Kind",
    "Note",
    "Series",
    "ShortHistoryError",
    "forecast",
]
